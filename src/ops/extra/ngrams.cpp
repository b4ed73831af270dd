// TfIdfVectorizer, for integer tokens.
#include <algorithm>
#include <bit>

#include "ops/common/copy.h"
#include "ops/common/wide.h"
#include "ops/elementwise/elementwise.h"

namespace fourlane {
namespace {

enum class Weighting : uint8_t { counts, presence, weighted_counts };

Weighting weighting_of(const Attributes& attributes) {
  return static_cast<Weighting>(attributes.choice("mode", "TF IDF TFIDF"));
}

// The n-grams, as a trie whose nodes are the slots of a hash table. Slots count from 1, so that 0
// is both the root and none.
struct Trie {
  struct Node {
    int64_t token;
    uint32_t parent;
    // The last n-gram that ends here, counting from 1.
    uint32_t ngram;
    bool is_used;
  };
  struct Ngram {
    size_t column;      // Of the output.
    uint32_t previous;  // With the same tokens.
  };

  Node* nodes;
  Ngram* ngrams;
  // The table has 2^bits slots, and is at most half full.
  int bits;

  // The slot of this child, or the unused one where it belongs.
  [[gnu::always_inline]] uint32_t slot_of(uint32_t parent, int64_t token) const {
    const uint64_t key = static_cast<uint64_t>(token) + (uint64_t{parent} << 32);
    auto slot = static_cast<uint32_t>(key * 0x9e3779b97f4a7c15 >> (64 - bits));
    for (;; slot = (slot + 1) & ((uint32_t{1} << bits) - 1)) {
      const Node& node = nodes[slot + 1];
      if (!node.is_used || (node.token == token && node.parent == parent)) return slot + 1;
    }
  }

  void add(std::span<const int64_t> tokens, uint32_t number, size_t column) const {
    uint32_t at = 0;
    for (const int64_t token : tokens) {
      const uint32_t child = slot_of(at, token);
      if (!nodes[child].is_used) nodes[child] = {.token = token, .parent = at, .is_used = true};
      at = child;
    }
    ngrams[number] = {.column = column, .previous = nodes[at].ngram};
    nodes[at].ngram = number;
  }

  // Counts the n-grams that end at this child, and returns it, or 0 if there is no such child.
  uint32_t count(uint32_t parent, int64_t token, float* counts) const {
    const uint32_t child = slot_of(parent, token);
    for (uint32_t i = nodes[child].ngram; i != 0; i = ngrams[i].previous)
      ++counts[ngrams[i].column];
    return nodes[child].is_used ? child : 0;
  }
};

// Counts, in each row of tokens, each n-gram that the attributes list.
struct CountNgrams {
  size_t rows, length, columns, max_skip;
  Trie trie;
  Address in, out;

  void operator()(const StepContext& context) const {
    for (size_t row = 0; row < rows && length > 0; ++row) {
      const int64_t* const tokens = context.at<int64_t>(in) + row * length;
      float* const counts = context.at(out) + row * columns;
      for (size_t i = 0; i < length; ++i) {
        const uint32_t first = trie.count(0, tokens[i], counts);
        for (size_t step = 1; first != 0 && step <= max_skip + 1 && i + step < length; ++step) {
          uint32_t node = first;
          for (size_t k = i + step; node != 0 && k < length; k += step)
            node = trie.count(node, tokens[k], counts);
        }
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

  const int bits = static_cast<int>(std::bit_width(vocabulary.size())) + 1;
  const size_t slots = checked_size(int64_t{1} << bits) + 1;
  const Trie trie{p.table<Trie::Node>(slots), p.table<Trie::Ngram>(columns.size() + 1), bits};
  std::fill_n(trie.nodes, slots, Trie::Node{});
  uint32_t count = 0;
  size_t longest = 0;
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
      trie.add({&vocabulary[at], length}, ++count, checked_size(columns[listed]));
      longest = length;
    }
  }
  for (const int64_t column : columns) width = std::max(width, checked_size(column) + 1);
  const size_t max_skip = checked_size(attributes.integer("max_skip_count"));

  const Operand y = expanded(p, zero(DataType::float32),
                             with_axis(x.shape.part(0, x.rank() - 1), x.rank() - 1, width));
  p.step(CountNgrams{.rows = x.shape.elements(0, x.rank() - 1),
                     .length = x.shape.back(),
                     .columns = width,
                     // A single token has nothing to skip.
                     .max_skip = longest > 1 ? max_skip : 0,
                     .trie = trie,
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
