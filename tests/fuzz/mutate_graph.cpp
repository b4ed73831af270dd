// The field numbers are those of onnx.proto.
#include "tests/fuzz/mutate_graph.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <random>
#include <vector>

namespace fourlane::test {
namespace {

enum class Kind : uint8_t {
  leaf,
  model,
  opset,
  graph,
  function,
  node,
  attribute,
  tensor,
  value,
  type,
  tensor_type,
  shape,
  dimension,
};

struct Nesting {
  Kind outer;
  uint32_t number;
  Kind inner;
};

using enum Kind;
constexpr Nesting nestings[] = {
    {model, 7, graph},       {model, 8, opset},     {model, 25, function}, {function, 7, node},
    {graph, 1, node},        {graph, 5, tensor},    {graph, 11, value},    {node, 5, attribute},
    {attribute, 5, tensor},  {attribute, 6, graph}, {value, 2, type},      {type, 1, tensor_type},
    {tensor_type, 2, shape}, {shape, 1, dimension}};

enum Wire : uint8_t { varint = 0, delimited = 2, fixed32 = 5 };
enum TensorField : uint8_t { dims = 1, data_type = 2, raw_data = 9 };

struct Field {
  uint32_t number = 0;
  uint32_t wire = delimited;
  Kind kind = leaf;
  uint64_t integer = 0;
  std::string bytes;
  std::vector<Field> fields;
};

uint64_t take_varint(std::string_view& rest) {
  uint64_t number = 0;
  for (int shift = 0; shift < 64 && !rest.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(rest[0]);
    rest.remove_prefix(1);
    number |= uint64_t{byte & 127u} << shift;
    if (byte < 128) break;
  }
  return number;
}

void parse(std::string_view rest, Field& message) {
  while (!rest.empty()) {
    const auto tag = static_cast<uint32_t>(take_varint(rest));
    Field& field = message.fields.emplace_back(Field{tag >> 3, tag & 7});
    if (field.wire == varint) {
      field.integer = take_varint(rest);
      continue;
    }
    field.bytes = rest.substr(0, field.wire == delimited ? take_varint(rest)
                                 : field.wire == fixed32 ? 4
                                                         : 8);
    rest.remove_prefix(field.bytes.size());
    for (const auto& [outer, number, inner] : nestings) {
      if (outer == message.kind && number == field.number && field.wire == delimited)
        field.kind = inner;
    }
    if (field.kind != leaf) parse(field.bytes, field);
  }
}

void append_varint(std::string& out, uint64_t number) {
  for (; number >= 128; number >>= 7) out += static_cast<char>(number | 128);
  out += static_cast<char>(number);
}

std::string serialize(const Field& message) {
  std::string out;
  for (const Field& field : message.fields) {
    append_varint(out, field.number << 3 | field.wire);
    const std::string bytes = field.kind == leaf ? field.bytes : serialize(field);
    if (field.wire == varint) append_varint(out, field.integer);
    if (field.wire == delimited) append_varint(out, bytes.size());
    out += bytes;
  }
  return out;
}

Field* child(Field& message, uint32_t number) {
  const auto found = std::ranges::find(message.fields, number, &Field::number);
  return found != message.fields.end() ? &*found : nullptr;
}

uint64_t type_of(Field& stored) {
  const Field* const field = child(stored, data_type);
  return field != nullptr && field->integer <= 16 ? field->integer : 0;
}

size_t width_of(Field& stored) {
  constexpr size_t widths[] = {1, 4, 1, 1, 2, 2, 4, 8, 1, 1, 2, 8, 4, 8, 1, 1, 2};
  return widths[type_of(stored)];
}

// Repeats or cuts the elements, to fill the shape.
void refill(Field& stored) {
  constexpr uint64_t most_bytes = 1 << 15;
  uint64_t size = width_of(stored);
  for (const Field& field : stored.fields) {
    if (field.number == dims)
      size = std::min(size * std::min(field.integer, most_bytes), most_bytes);
  }
  Field* const raw = child(stored, raw_data);
  if (raw == nullptr || size == most_bytes) return;
  if (raw->bytes.empty()) raw->bytes.assign(1, 0);
  while (raw->bytes.size() < size) raw->bytes += raw->bytes;
  raw->bytes.resize(size);
}

class Mutator {
 public:
  Mutator(Field& root, uint32_t seed) : root_(root), random_(seed) {}

  void mutate() {
    messages_.clear();
    collect(root_);
    switch (below(12)) {
      case 0:
      case 1:
      case 2: return change_attribute();
      case 3:
      case 4: return change_size_everywhere();
      case 5: return change_field(any(tensor), true);
      case 6:
      case 7: return change_element();
      case 8: return change_edge();
      case 9: return change_type_everywhere();
      case 10: return change_field(any(below(2) == 0 ? node : graph), false);
      default: return change_field(messages_[below(messages_.size())], false);
    }
  }

 private:
  size_t below(size_t count) { return random_() % count; }

  void collect(Field& message) {
    messages_.push_back(&message);
    for (Field& field : message.fields) {
      if (field.kind != leaf) collect(field);
    }
  }

  Field* any(Kind kind) {
    Field* found = nullptr;
    size_t seen = 0;
    for (Field* message : messages_) {
      if (message->kind == kind && below(++seen) == 0) found = message;
    }
    return found;
  }

  uint64_t telling_integer(uint64_t old) {
    const uint64_t power = uint64_t{1} << (below(2) == 0 ? below(64) : 31 + below(2) * 32);
    const uint64_t choices[] = {0,       1,     old + 1,   old - 1,   0 - old,  below(9) - 4,
                                old * 2, power, power - 1, 0 - power, below(40)};
    return choices[below(std::size(choices))];
  }

  float telling_real() {
    using Limits = std::numeric_limits<float>;
    const float choices[] = {0,
                             1,
                             0.5,
                             2,
                             3.3f,
                             100,
                             1e-3f,
                             1e-40f,
                             65536,
                             0x1p31f,
                             1e19f,
                             Limits::max(),
                             Limits::infinity(),
                             Limits::quiet_NaN()};
    const float size = choices[below(std::size(choices))];
    return below(4) == 0 ? -size : size;
  }

  // Changes, drops or repeats one field.
  void change_field(Field* message, bool is_size) {
    if (message == nullptr || message->fields.empty()) return;
    std::vector<Field>& fields = message->fields;
    const auto at = fields.begin() + static_cast<std::ptrdiff_t>(below(fields.size()));
    if (is_size && at->number != dims) {
      fields.insert(at, {dims, varint, leaf, below(4)});
    } else if (at->wire == varint && below(4) > 0) {
      at->integer = message->kind == opset ? 1 + below(27) : telling_integer(at->integer);
    } else if (below(2) == 0) {
      fields.erase(at);
    } else {
      fields.insert(at, Field(*at));
    }
    if (message->kind == tensor) refill(*message);
  }

  void change_attribute() {
    enum : uint8_t { name = 1, declared_type = 20 };
    Field* const message = any(attribute);
    if (message == nullptr) return change_element();
    if (below(5) == 0) return change_field(message, false);
    const bool changes_all = below(3) == 0;
    const uint64_t common = telling_integer(1);
    for (Field& field : message->fields) {
      if (field.number == name || field.number == declared_type) continue;
      if (!changes_all && message->fields.size() > 3 && below(2) == 0) continue;
      if (field.wire == varint)
        field.integer = changes_all ? common : telling_integer(field.integer);
      const float real = telling_real();
      if (field.wire == fixed32 && field.bytes.size() == 4)
        std::memcpy(field.bytes.data(), &real, 4);
    }
  }

  void change_size_everywhere() {
    Field* const chosen = any(below(2) == 0 ? tensor : dimension);
    if (chosen == nullptr || chosen->fields.empty()) return;
    const uint64_t old = chosen->fields[below(std::min<size_t>(chosen->fields.size(), 4))].integer;
    const uint64_t size = below(2) == 0 ? below(20) : telling_integer(old);
    for (Field* message : messages_) {
      if (message->kind != tensor && message->kind != dimension) continue;
      for (Field& field : message->fields) {
        if (field.number == dims && field.integer == old) field.integer = size;
      }
      if (message->kind == tensor) refill(*message);
    }
  }

  void change_type_everywhere() {
    Field* const chosen = any(tensor);
    const uint64_t old = chosen != nullptr ? type_of(*chosen) : 1;
    const uint64_t fresh = 1 + below(16);
    for (Field* message : messages_) {
      if (message->kind != tensor && message->kind != tensor_type) continue;
      Field* const field = child(*message, message->kind == tensor ? data_type : 1);
      if (field != nullptr && field->integer == old) field->integer = fresh;
      if (message->kind == tensor) refill(*message);
    }
  }

  void change_element() {
    Field* const stored = any(tensor);
    Field* const raw = stored != nullptr ? child(*stored, raw_data) : nullptr;
    if (raw == nullptr || raw->bytes.size() < width_of(*stored)) return;
    const size_t width = width_of(*stored);
    char* const element = raw->bytes.data() + below(raw->bytes.size() / width) * width;
    uint64_t bits = 0;
    std::memcpy(&bits, element, width);
    bits = telling_integer(bits);
    const float real = telling_real();
    std::memcpy(element, type_of(*stored) == 1 ? static_cast<const void*>(&real) : &bits, width);
  }

  // An input is left out, or becomes another node's input or output.
  void change_edge() {
    Field* const reader = any(node);
    const Field* const other = any(node);
    if (reader == nullptr || reader->fields.empty() || other->fields.empty()) return;
    Field& input = reader->fields[below(reader->fields.size())];
    const Field& source = other->fields[below(other->fields.size())];
    if (input.number <= 2) input.bytes = source.number <= 2 ? source.bytes : "";
  }

  Field& root_;
  std::minstd_rand random_;
  std::vector<Field*> messages_;
};

}  // namespace

std::string mutate_graph(std::string_view onnx, uint32_t seed) {
  Field root{.kind = model};
  parse(onnx, root);
  Mutator mutator(root, seed);
  for (uint32_t i = 0; i <= seed % 4 / 2; ++i) mutator.mutate();
  return serialize(root);
}

}  // namespace fourlane::test
