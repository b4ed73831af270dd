// The operators on maps. At run time a map is a FlatSequence of two parts, its keys and its values.
// A sequence of maps has such pairs, whose values have a row for each map with those keys.
#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "kernels/portable/move.h"
#include "ops/common/murmur_hash.h"
#include "ops/common/ordering.h"
#include "ops/control/container_steps.h"
#include "plan/strings.h"

namespace fourlane {
namespace {

enum MapPart : uint8_t { keys_part, values_part };

// The keys that a node lists, in one of two attributes.
class KeyList {
 public:
  KeyList(const Attributes& attributes, const char* integers, const char* strings)
      : integers_(attributes.integers(integers)) {
    if (const Attribute* listed = attributes.find(strings)) strings_ = listed->texts;
    if (integers_.empty() == strings_.empty())
      fail(ErrorCode::bad_attribute, "it must have either {} or {}", integers, strings);
  }

  DataType type() const { return strings_.empty() ? DataType::int64 : DataType::string; }
  size_t size() const { return integers_.size() + strings_.size(); }
  // The text of a string, or the bytes of an integer.
  std::string_view operator[](size_t i) const {
    if (!strings_.empty()) return strings_[i];
    return {reinterpret_cast<const char*>(&integers_[i]), sizeof(int64_t)};
  }

 private:
  std::span<const int64_t> integers_;
  std::span<const std::string> strings_;
};

// As KeyList gives it.
std::string_view key_at(const FlatSequence& map, DataType type, size_t i) {
  const std::byte* const keys = map[keys_part].elements();
  if (type == DataType::string) return reinterpret_cast<const StringRef*>(keys)[i].text();
  return {reinterpret_cast<const char*>(keys) + i * sizeof(int64_t), sizeof(int64_t)};
}

void check_is_map(const Value& given, DataType key_type) {
  if (given.type == DataType::unknown) return;
  if (given.container != Container::map)
    fail(ErrorCode::bad_type, "its input must be a map, but is {}", name_of(given.container));
  if (given.key_type != key_type) {
    fail(ErrorCode::bad_type, "the keys of its input must be {}, but are {}", key_type,
         given.key_type);
  }
}

KeyList labels_of(const Attributes& attributes) {
  return {attributes, "classlabels_int64s", "classlabels_strings"};
}

void infer_zip_map(Inference& inference) {
  inference.set_type(DataType::float32, 0, Container::map_sequence,
                     labels_of(inference.attributes()).type());
}

void plan_zip_map(Planning& p) {
  const KeyList labels = labels_of(p.attributes());
  const Operand x = p.input(0);
  if (x.rank() < 1 || x.rank() > 2 || x.shape.back() != labels.size()) {
    fail(ErrorCode::bad_shape,
         "its input must have 1 or 2 axes, and a column for each of {} labels", labels.size());
  }
  BumpAllocator* const memory = labels.type() == DataType::string ? &p.text_memory() : nullptr;
  const Shape key_shape{labels.size()};
  const size_t key_bytes = byte_size(labels.type(), key_shape);
  const SequenceRoom room{
      .slots = 2,
      .part_bytes = SequencePart::footprint(key_bytes) + SequencePart::footprint(x.bytes())};
  const Address out = output_with_room(p, room);
  p.step([=](const StepContext& context) {
    auto* const maps = new (context.at<std::byte>(out)) FlatSequence(room);
    std::byte* const keys = maps->append(key_shape, key_bytes);
    if (memory == nullptr) std::memcpy(keys, labels[0].data(), key_bytes);
    for (size_t i = 0; memory != nullptr && i < labels.size(); ++i)
      reinterpret_cast<StringRef*>(keys)[i] = new_string(*memory, labels[i]);
    kernels::portable::copy_bytes(context.at<std::byte>(x.address),
                                  maps->append(x.shape, x.bytes()), x.bytes());
  });
}

KeyList vocabulary_of(const Attributes& attributes) {
  return {attributes, "int64_vocabulary", "string_vocabulary"};
}

void infer_dict_vectorizer(Inference& inference) {
  check_is_map(inference.input(0), vocabulary_of(inference.attributes()).type());
  inference.set_type(inference.input(0).type);
  inference.set_rank(2);
}

void plan_dict_vectorizer(Planning& p) {
  const KeyList vocabulary = vocabulary_of(p.attributes());
  const Address in = p.input(0).address;
  const Operand y = p.output(0, {1, vocabulary.size()});

  // A hash table, with a chain of columns for each bucket. A key may have several columns.
  constexpr uint32_t end = UINT32_MAX;
  const size_t buckets = std::bit_ceil(vocabulary.size());
  auto* const first = p.table<uint32_t>(buckets);
  auto* const next = p.table<uint32_t>(vocabulary.size());
  std::fill_n(first, buckets, end);
  for (uint32_t column = 0; column < vocabulary.size(); ++column)
    next[column] = std::exchange(first[murmur_hash(vocabulary[column]) & (buckets - 1)], column);

  const size_t width = size_of(y.type);
  p.step([=](const StepContext& context) {
    const FlatSequence& map = *context.at<FlatSequence>(in);
    auto* const out = context.at<std::byte>(y.address);
    std::memset(out, 0, y.bytes());
    for (size_t i = 0; i < map[keys_part].shape[0]; ++i) {
      const std::string_view key = key_at(map, vocabulary.type(), i);
      for (uint32_t column = first[murmur_hash(key) & (buckets - 1)]; column != end;
           column = next[column]) {
        if (vocabulary[column] == key)
          std::memcpy(out + column * width, map[values_part].elements() + i * width, width);
      }
    }
  });
}

void infer_map_values(Inference& inference) {
  check_is_map(inference.input(0), DataType::int64);
  inference.set_type(inference.input(0).type);
  inference.set_rank(2);
}

void plan_dense_values(Planning& p) {
  const Address in = p.input(0).address;
  const auto count = found_by_step<size_t>(p, [=](const StepContext& context, size_t& found) {
    found = (*context.at<FlatSequence>(in))[keys_part].shape[0];
    return Fault{};
  });
  const Address out = p.output(0, {1, count}).address;
  const Address scratch = ranked_scratch(p, count);
  const size_t width = size_of(p.output_type());
  p.step([=](const StepContext& context) {
    const FlatSequence& map = *context.at<FlatSequence>(in);
    auto* const order = context.at<Ranked>(scratch);
    rank_line(DataType::int64, map[keys_part].elements(), 1, count, order);
    sort_front(order, count, count);
    for (size_t i = 0; i < count; ++i) {
      std::memcpy(context.at<std::byte>(out) + i * width,
                  map[values_part].elements() + order[i].position * width, width);
    }
  });
}

void plan_sparse_values(Planning& p) {
  const Address in = p.input(0).address;
  const Address filler = p.input(1).address;
  const int64_t length = p.attributes().integer("length");
  const Address out = p.output(0, {1, checked_size(length)}).address;
  const size_t width = size_of(p.output_type());
  p.step([=](const StepContext& context) {
    const FlatSequence& map = *context.at<FlatSequence>(in);
    const auto put = [&](int64_t column, const std::byte* value) {
      std::memcpy(context.at<std::byte>(out) + static_cast<size_t>(column) * width, value, width);
    };
    for (int64_t column = 0; column < length; ++column) put(column, context.at<std::byte>(filler));
    const auto* const keys = reinterpret_cast<const int64_t*>(map[keys_part].elements());
    for (size_t i = 0; i < map[keys_part].shape[0]; ++i) {
      if (keys[i] < 0) return Fault{ErrorCode::bad_index, "key {} is negative", keys[i]};
      if (keys[i] < length) put(keys[i], map[values_part].elements() + i * width);
    }
    return Fault{};
  });
}

constexpr Operator operators[] = {
    {.name = "ai.onnx.ml.ZipMap",
     .inputs = "x:T",
     .outputs = "maps:inferred",
     .types = types::float32,
     .attributes = "classlabels_int64s:ints classlabels_strings:strings",
     .infer = infer_zip_map,
     .plan = plan_zip_map},
    {.name = "ai.onnx.ml.DictVectorizer",
     .inputs = "map:value",
     .outputs = "y:inferred",
     .types = types::all,
     .attributes = "int64_vocabulary:ints string_vocabulary:strings",
     .infer = infer_dict_vectorizer,
     .plan = plan_dict_vectorizer},
    // The values of a map as one row, in the order of their keys.
    {.name = "fourlane.DenseValues",
     .inputs = "map:value",
     .outputs = "y:inferred",
     .types = types::all,
     .infer = infer_map_values,
     .plan = plan_dense_values},
    // A row of `length` fillers, with each value in the column of its key, if there is one.
    {.name = "fourlane.SparseValues",
     .inputs = "map:value filler:any",
     .outputs = "y:inferred",
     .types = types::all,
     .attributes = "length:int!",
     .infer = infer_map_values,
     .plan = plan_sparse_values},
};

}  // namespace

FOURLANE_FAMILY(map_operators, operators)

}  // namespace fourlane
