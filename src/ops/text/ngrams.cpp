// TfIdfVectorizer.
#include <algorithm>
#include <bit>

#include "ops/common/copy.h"
#include "ops/common/wide.h"
#include "ops/text/string_table.h"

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
    size_t column;  // Of the output.
    float weight;
    uint32_t previous;  // With the same tokens.
  };

  Node* nodes;
  Ngram* ngrams;
  // The table has 2^bits slots, and is at most half full.
  int bits;
  // Otherwise an n-gram counts once, however often it occurs.
  bool counts_repeats;

  // The slot of this child, or the unused one where it belongs.
  [[gnu::always_inline]] uint32_t slot_of(uint32_t parent, int64_t token) const {
    const uint64_t key = static_cast<uint64_t>(token) + (uint64_t{parent} << 32);
    auto slot = static_cast<uint32_t>(key * 0x9e3779b97f4a7c15 >> (64 - bits));
    for (;; slot = (slot + 1) & ((uint32_t{1} << bits) - 1)) {
      const Node& node = nodes[slot + 1];
      if (!node.is_used || (node.token == token && node.parent == parent)) return slot + 1;
    }
  }

  void add(std::span<const int64_t> tokens, uint32_t number, size_t column, float weight) const {
    uint32_t at = 0;
    for (const int64_t token : tokens) {
      const uint32_t child = slot_of(at, token);
      if (!nodes[child].is_used) nodes[child] = {.token = token, .parent = at, .is_used = true};
      at = child;
    }
    ngrams[number] = {.column = column, .weight = weight, .previous = nodes[at].ngram};
    nodes[at].ngram = number;
  }

  // Counts the n-grams that end at this child, and returns it, or 0 if there is no such child.
  uint32_t count(uint32_t parent, int64_t token, float* counts) const {
    const uint32_t child = slot_of(parent, token);
    for (uint32_t i = nodes[child].ngram; i != 0; i = ngrams[i].previous) {
      float& total = counts[ngrams[i].column];
      total = (counts_repeats ? total : 0) + ngrams[i].weight;
    }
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

// Documents of other lengths need other plans, but not another trie.
struct Vocabulary final : Prepared {
  [[gnu::cold]] explicit Vocabulary(const Planning& p) {
    const Attributes& attributes = p.attributes();
    Integers pool = attributes.integers("pool_int64s");
    if (const Attribute* strings = attributes.find("pool_strings")) {
      if (!strings->texts.empty()) pool.clear();
      for (const std::string& text : strings->texts) pool.push_back(words.add(text));
    }
    const Integers& starts = attributes.integers("ngram_counts");
    const Integers& columns = attributes.integers("ngram_indexes");
    const Weighting weighting = weighting_of(attributes);
    std::span<const float> weights;
    if (const Attribute* given = attributes.find("weights");
        given && weighting != Weighting::counts)
      weights = given->reals;
    if (!weights.empty() && weights.size() < columns.size())
      fail(ErrorCode::bad_attribute, "it needs {} weights, but has {}", columns.size(),
           weights.size());
    const int bits = static_cast<int>(std::bit_width(pool.size())) + 1;
    const size_t slots = checked_size(int64_t{1} << bits) + 1;
    trie = {allocate<Trie::Node>(slots), allocate<Trie::Ngram>(columns.size() + 1), bits,
            weighting != Weighting::presence};
    std::fill_n(trie.nodes, slots, Trie::Node{});
    uint32_t count = 0;
    for (size_t length = 1, listed = 0; length <= starts.size(); ++length) {
      const size_t end = length < starts.size() ? checked_size(starts[length]) : pool.size();
      const bool is_used = length >= positive_attribute(p, "min_gram_length") &&
                           length <= positive_attribute(p, "max_gram_length");
      for (size_t at = checked_size(starts[length - 1]); at < end; at += length, ++listed) {
        if (at + length > std::min(end, pool.size()) || listed == columns.size())
          fail(ErrorCode::bad_attribute, "ngram_counts and ngram_indexes do not fit the pool");
        if (!is_used) continue;
        trie.add({&pool[at], length}, ++count, checked_size(columns[listed]),
                 weights.empty() ? 1 : weights[listed]);
        longest = length;
      }
    }
    for (const int64_t column : columns) width = std::max(width, checked_size(column) + 1);
  }

  template <class Element>
  Element* allocate(size_t count) {
    return reinterpret_cast<Element*>(memory.allocate(uint64_t{count} * sizeof(Element)));
  }

  // The token of a string is its number here. No n-gram has the 0 of any other string.
  StringTable words;
  BumpAllocator memory;
  Trie trie;
  // The tokens of the longest n-gram, and the columns of the output.
  size_t longest = 0, width = 0;
};

Operand tokens_of(Planning& p, const Operand& x, const StringTable* words) {
  if (x.type != DataType::string) return converted(p, x, DataType::int64);
  const Operand tokens = p.scratch(DataType::int64, x.shape);
  const size_t count = x.elements();
  const Address in = x.address;
  const Address out = tokens.address;
  p.step([=](const StepContext& context) {
    for (size_t i = 0; i < count; ++i)
      context.at<int64_t>(out)[i] = words->find(context.at<StringRef>(in)[i].text());
  });
  return tokens;
}

void infer_vectorizer(Inference& inference) {
  weighting_of(inference.attributes());
  const Attribute* const strings = inference.attributes().find("pool_strings");
  const bool has_strings = strings != nullptr && !strings->texts.empty();
  const DataType type = inference.input(0).type;
  if (type != DataType::unknown && has_strings != (type == DataType::string))
    fail(ErrorCode::bad_attribute, "its pool does not hold tokens of type {}", type);
  same_rank(inference);
  // A scalar is a list of one token.
  if (inference.input(0).rank == 0) inference.set_rank(1);
}

void plan_vectorizer(Planning& p) {
  const Attributes& attributes = p.attributes();
  const Vocabulary& vocabulary = p.prepared<Vocabulary>(p);
  const Operand x = tokens_of(p, p.input(0), &vocabulary.words);
  if (x.rank() > 1) check_input_rank(p, 0, "the input", 2);
  const bool is_batch = x.rank() == 2;
  const size_t rows = is_batch ? x.shape[0] : 1;
  const size_t width = vocabulary.width;
  const size_t max_skip = checked_size(attributes.integer("max_skip_count"));

  const Operand y =
      expanded(p, zero(DataType::float32), is_batch ? Shape{rows, width} : Shape{width});
  p.step(CountNgrams{.rows = rows,
                     .length = is_batch ? x.shape[1] : x.elements(),
                     .columns = width,
                     // A single token has nothing to skip.
                     .max_skip = vocabulary.longest > 1 ? max_skip : 0,
                     .trie = vocabulary.trie,
                     .in = x.address,
                     .out = y.address});
  p.set_output(0, y);
}

constexpr Operator operators[] = {
    {.name = "TfIdfVectorizer",
     .inputs = "x:T",
     .outputs = "y:float32",
     .types = types::indices | types::string,
     .attributes = "max_gram_length:int! max_skip_count:int! min_gram_length:int! mode:string! "
                   "ngram_counts:ints! ngram_indexes:ints! pool_int64s:ints pool_strings:strings "
                   "weights:floats",
     .infer = infer_vectorizer,
     .plan = plan_vectorizer},
};

}  // namespace

FOURLANE_FAMILY(ngrams_operators, operators)

}  // namespace fourlane
