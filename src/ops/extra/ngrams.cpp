// TfIdfVectorizer, for integer tokens.
#include <algorithm>

#include "ops/common/copy.h"
#include "ops/common/ordering.h"
#include "ops/elementwise/elementwise.h"

namespace fourlane {
namespace {

enum class Weighting : uint8_t { counts, presence, weighted_counts };

Weighting weighting_of(const Attributes& attributes) {
  return static_cast<Weighting>(attributes.choice("mode", "TF IDF TFIDF"));
}

struct Ngram {
  const int64_t* tokens;
  size_t length;
  size_t column;  // Of the output.
};

// Counts, in each row of tokens, each n-gram that the attributes list.
struct CountNgrams {
  size_t rows, length, columns, max_skip, count;
  const Ngram* ngrams;
  // The positions in `ngrams`, sorted by each one's first token.
  const Ranked* order;
  Address in, out;

  void count_at(const Ngram& ngram, const int64_t* tokens, size_t left, float* counts) const {
    // A single token has nothing to skip.
    const size_t widest =
        ngram.length == 1 ? 1 : std::min(max_skip + 1, (left - 1) / (ngram.length - 1));
    for (size_t step = 1; step <= widest; ++step) {
      size_t matched = 1;
      while (matched < ngram.length && tokens[matched * step] == ngram.tokens[matched]) ++matched;
      if (matched == ngram.length) ++counts[ngram.column];
    }
  }

  void operator()(const StepContext& context) const {
    for (size_t i = 0; i < rows * length; ++i) {
      const int64_t* const tokens = context.at<int64_t>(in) + i;
      const auto key = static_cast<uint64_t>(*tokens);
      const Ranked* found = std::partition_point(
          order, order + count, [&](const Ranked& item) { return item.key < key; });
      for (; found != order + count && found->key == key; ++found) {
        count_at(ngrams[found->position], tokens, length - i % length,
                 context.at(out) + i / length * columns);
      }
    }
  }
};

void infer_vectorizer(Inference& inference) {
  weighting_of(inference.attributes());
  same_rank(inference);
}

void plan_vectorizer(Planning& p) {
  const Attributes& attributes = p.attributes();
  const Integers& vocabulary = attributes.integers("pool_int64s");
  const Integers& starts = attributes.integers("ngram_counts");
  const Integers& columns = attributes.integers("ngram_indexes");
  const Operand x = converted(p, p.input(0), DataType::int64);
  if (x.rank() != 1) check_input_rank(p, 0, "the input", 2);

  auto* const ngrams = p.table<Ngram>(columns.size());
  auto* const order = p.table<Ranked>(columns.size());
  uint32_t count = 0;
  size_t width = 0;
  for (size_t length = 1, listed = 0; length <= starts.size(); ++length) {
    const size_t end = length < starts.size() ? checked_size(starts[length]) : vocabulary.size();
    const bool is_used = length >= positive_attribute(p, "min_gram_length") &&
                         length <= positive_attribute(p, "max_gram_length");
    for (size_t at = checked_size(starts[length - 1]); at < end; at += length, ++listed) {
      if (at + length > std::min(end, vocabulary.size()) || listed == columns.size()) {
        fail(ErrorCode::bad_attribute, "ngram_counts and ngram_indexes do not fit pool_int64s");
      }
      if (!is_used) continue;
      ngrams[count] = {&vocabulary[at], length, checked_size(columns[listed])};
      order[count] = {static_cast<uint64_t>(vocabulary[at]), count};
      ++count;
    }
  }
  for (const int64_t column : columns) width = std::max(width, checked_size(column) + 1);
  sort_front(order, count, count);

  const Operand y = expanded(p, zero(DataType::float32),
                             with_axis(x.shape.part(0, x.rank() - 1), x.rank() - 1, width));
  p.step(CountNgrams{.rows = x.shape.elements(0, x.rank() - 1),
                     .length = x.shape.back(),
                     .columns = width,
                     .max_skip = checked_size(attributes.integer("max_skip_count")),
                     .count = count,
                     .ngrams = ngrams,
                     .order = order,
                     .in = x.address,
                     .out = y.address});
  const Weighting weighting = weighting_of(attributes);
  if (weighting == Weighting::presence) emit_unary(p, kernels::Unary::sign, y, y);
  if (const Attribute* weights = attributes.find("weights");
      weighting != Weighting::counts && weights != nullptr && !weights->reals.empty()) {
    if (weights->reals.size() < width)
      fail(ErrorCode::bad_attribute, "it needs {} weights, but has {}", width,
           weights->reals.size());
    emit_binary(p, kernels::Binary::multiply, y,
                {y.type, {width}, Address::of(weights->reals.data())}, y);
  }
  p.set_output(0, y);
}

constexpr Operator operators[] = {
    {.name = "TfIdfVectorizer",
     .inputs = "x:T",
     .outputs = "y:float32",
     .types = types::indices,
     .attributes = "max_gram_length:int! max_skip_count:int! min_gram_length:int! mode:string! "
                   "ngram_counts:ints! ngram_indexes:ints! pool_int64s:ints weights:floats",
     .infer = infer_vectorizer,
     .plan = plan_vectorizer},
};

}  // namespace

FOURLANE_FAMILY(ngrams_operators, operators)

}  // namespace fourlane
