// Einsum, as a chain of batched matrix products, the cheapest first.
#include <algorithm>
#include <limits>
#include <utility>

#include "ops/common/copy.h"
#include "ops/common/reduction.h"
#include "ops/linalg/product.h"

namespace fourlane {
namespace {

// One character for each axis. The axes under an ellipsis are numbered from the last, from 1 up.
using Labels = std::string;

struct Term {
  Operand x;
  Labels labels;
};

bool has(std::string_view labels, char label) { return labels.find(label) != labels.npos; }

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

// The letters of one term, with "." for its ellipsis.
Labels parse_term(std::string_view text) {
  Labels labels;
  for (; !text.empty(); text.remove_prefix(1)) {
    if (text.starts_with("...") && !has(labels, '.')) {
      text.remove_prefix(2);
    } else if (text[0] == ' ') {
      continue;
    } else if (!is_letter(text[0])) {
      fail(ErrorCode::bad_attribute, "the equation cannot be read at {}", Quoted{text});
    }
    labels += text[0];
  }
  return labels;
}

// Replaces the ellipsis with labels for `count` axes.
Labels with_ellipsis_expanded(std::string_view labels, size_t count) {
  Labels result;
  for (const char label : labels) {
    if (label != '.') result += label;
    for (size_t i = count; label == '.' && i > 0; --i) result += static_cast<char>(i);
  }
  return result;
}

class Einsum {
 public:
  explicit Einsum(Planning& p) : p_(p) { sizes_.fill(1); }

  Operand plan() {
    const std::string_view equation = p_.attributes().find("equation")->texts[0];
    const size_t arrow = equation.find("->");
    read_inputs(equation.substr(0, arrow));
    const Labels output = read_output(
        arrow == equation.npos ? implicit_output() : parse_term(equation.substr(arrow + 2)));

    while (terms_.size() > 1) {
      const auto [first, second] = cheapest_pair(output);
      const Labels needed = needed_after(first, second, output);
      const Term left = summed(terms_[first], needed + terms_[second].labels);
      const Term right = summed(terms_[second], needed + terms_[first].labels);
      terms_[first] = contracted(left, right, needed);
      terms_.erase(terms_.begin() + static_cast<ptrdiff_t>(second));
    }
    return arranged(summed(terms_[0], output), output);
  }

 private:
  size_t& size_of(char label) { return sizes_[static_cast<unsigned char>(label)]; }

  Shape shape_of(std::string_view labels) {
    Shape shape;
    for (const char label : labels) shape.push_back(size_of(label));
    return shape;
  }

  size_t elements_of(std::string_view labels) {
    return byte_size(DataType::uint8, shape_of(labels));
  }

  // As elements_of(), for a tensor that may be too large to exist. The labels may repeat.
  double volume_of(std::string_view labels) {
    double volume = 1;
    for (const char label : filtered(labels, labels, true))
      volume *= static_cast<double>(size_of(label));
    return volume;
  }

  // The labels of the output, and then of the terms other than these two.
  Labels needed_after(size_t first, size_t second, const Labels& output) const {
    Labels needed = output;
    for (size_t i = 0; i < terms_.size(); ++i) {
      if (i != first && i != second) needed += terms_[i].labels;
    }
    return needed;
  }

  // The two terms whose product takes the least time. Only the first few are candidates, which
  // bounds the time that planning takes.
  std::pair<size_t, size_t> cheapest_pair(const Labels& output) {
    constexpr size_t candidates = 8;
    // Storing an element and reading it again takes about as long as this many multiplications.
    constexpr double element_cost = 16;
    std::pair<size_t, size_t> best{0, 1};
    double least = std::numeric_limits<double>::infinity();
    for (size_t second = 1; second < std::min(terms_.size(), candidates); ++second) {
      for (size_t first = 0; first < second; ++first) {
        const Labels both = terms_[first].labels + terms_[second].labels;
        const Labels kept = filtered(both, needed_after(first, second, output), true);
        const double cost = volume_of(both) + element_cost * volume_of(kept);
        if (cost >= least || kept.size() > max_rank) continue;
        least = cost;
        best = {first, second};
      }
    }
    return best;
  }

  void read_inputs(std::string_view text) {
    if (static_cast<size_t>(std::count(text.begin(), text.end(), ',')) + 1 != p_.input_count()) {
      fail(ErrorCode::bad_attribute, "the equation must have a term for each of {} inputs",
           p_.input_count());
    }
    for (const Operand& x : p_.inputs()) {
      const std::string_view own = text.substr(0, text.find(','));
      text.remove_prefix(std::min(text.size(), own.size() + 1));
      const Labels given = parse_term(own);
      const size_t spanned =
          has(given, '.') && x.rank() + 1 > given.size() ? x.rank() + 1 - given.size() : 0;
      ellipsis_rank_ = std::max(ellipsis_rank_, spanned);
      const Labels labels = with_ellipsis_expanded(given, spanned);
      if (labels.size() != x.rank())
        fail(ErrorCode::bad_shape, "the term {} does not fit {} axes", Quoted{own}, x.rank());
      // An axis of size 1 broadcasts, as if it were not there.
      Term term{x.view({}), {}};
      for (size_t axis = 0; axis < x.rank(); ++axis) {
        const char label = labels[axis];
        if (x.shape[labels.find(label)] != x.shape[axis])
          fail(ErrorCode::bad_shape, "the diagonal of {} is not square", Quoted{own});
        size_of(label) = broadcast({size_of(label)}, {x.shape[axis]})[0];
        if (x.shape[axis] == 1) continue;
        term.x.shape.push_back(x.shape[axis]);
        term.labels += label;
      }
      terms_.push_back(term);
      all_labels_ += labels;
    }
  }

  // The ellipsis, and then the letters that appear once, in ASCII order.
  Labels implicit_output() const {
    Labels labels = ".";
    for (char letter = 'A'; letter <= 'z'; ++letter) {
      if (std::count(all_labels_.begin(), all_labels_.end(), letter) == 1) labels += letter;
    }
    return labels;
  }

  Labels read_output(const Labels& given) const {
    Labels labels = with_ellipsis_expanded(given, ellipsis_rank_);
    for (size_t i = 0; i < labels.size(); ++i) {
      if (!has(all_labels_, labels[i]) || labels.find(labels[i]) != i) {
        fail(ErrorCode::bad_attribute,
             "each letter of the result must appear once, and in an input");
      }
    }
    return labels;
  }

  // The term with its axes in this order. A label that the term repeats gives its diagonal.
  Operand arranged(const Term& term, std::string_view order) {
    const Shape shape = shape_of(order);
    const Strides own = strides_of(term.x.shape);
    Strides strides{};
    for (size_t axis = 0; axis < term.labels.size(); ++axis)
      strides[order.find(term.labels[axis])] += own[axis];
    return strided_view(p_, term.x, shape, strides);
  }

  // Those of `labels` that are among `others`, or those that are not, each once.
  static Labels filtered(std::string_view labels, std::string_view others, bool among) {
    Labels found;
    for (const char label : labels) {
      if (has(others, label) == among && !has(found, label)) found += label;
    }
    return found;
  }

  // Sums over the labels that are not needed.
  Term summed(const Term& term, std::string_view needed) {
    const Labels kept = filtered(term.labels, needed, true);
    const Labels dropped = filtered(term.labels, needed, false);
    if (dropped.empty()) return term;
    // Neighbouring axes are summed where they lie.
    const size_t position = std::min(term.labels.find(dropped), kept.size());
    const Labels before = kept.substr(0, position);
    const Labels after = kept.substr(position);
    const Operand sums =
        reduced(p_, kernels::Reduction::sum, arranged(term, before + dropped + after),
                {elements_of(before), elements_of(dropped), elements_of(after)});
    return {sums.view(shape_of(kept)), kept};
  }

  // The product of each two elements. `labels` are those of both terms, in the result's order.
  Term elementwise_product(const Term& a, const Term& b, const Labels& labels) {
    const auto broadcastable = [&](const Term& term) {
      Shape shape;
      for (const char label : labels) shape.push_back(has(term.labels, label) ? size_of(label) : 1);
      return arranged(term, filtered(labels, term.labels, true)).view(shape);
    };
    const Operand left = broadcastable(a);
    const Operand right = broadcastable(b);
    return {combined(p_, kernels::Binary::multiply, left, right), labels};
  }

  // The parts that the labels of two terms play in their matrix product.
  struct Roles {
    Labels batch, depth, rows, columns;

    Roles(const Term& a, const Term& b, std::string_view needed) {
      const Labels shared = filtered(a.labels, b.labels, true);
      batch = filtered(shared, needed, true);
      depth = filtered(shared, needed, false);
      rows = filtered(a.labels, shared, false);
      columns = filtered(b.labels, shared, false);
    }

    Labels result() const { return batch + rows + columns; }
  };

  // The elements of the first factor and of the result that a product leaves to be transposed.
  double transposed_volume(const Term& a, const Term& b, std::string_view needed) {
    const Roles roles(a, b, needed);
    const Labels result = roles.result();
    return (a.labels == roles.batch + roles.rows + roles.depth ? 0 : volume_of(a.labels)) +
           (result == filtered(needed, result, true) ? 0 : volume_of(result));
  }

  Term matrix_product(const Term& a, const Term& b, const Roles& roles) {
    const auto matrices = [&](const Term& term, const Labels& first, const Labels& second) {
      return arranged(term, roles.batch + first + second)
          .view({elements_of(roles.batch), elements_of(first), elements_of(second)});
    };
    const Operand left = matrices(a, roles.rows, roles.depth);
    // In float32, a product reads its second factor by columns just as well.
    const bool by_columns = left.type == DataType::float32 && has(roles.depth, b.labels.back());
    const Operand y =
        by_columns ? multiplied_floats(p_, left,
                                       permuted(matrices(b, roles.columns, roles.depth), {0, 2, 1}))
                   : multiplied(p_, left, matrices(b, roles.depth, roles.columns));
    return {y.view(shape_of(roles.result())), roles.result()};
  }

  // The product of two terms, summed over the labels that they share and that are not needed.
  Term contracted(const Term& a, const Term& b, std::string_view needed) {
    const Roles roles(a, b, needed);
    if (roles.depth.empty())
      return elementwise_product(a, b, filtered(needed, roles.result(), true));
    // Where one term has all the labels, their product is no larger than it. Summing that is
    // quicker than moving the depth to the end of both, or than a great many short dot products.
    constexpr double short_depth = 8;
    const Labels all =
        filtered(roles.rows.empty() ? b.labels : a.labels, a.labels + b.labels, true);
    if ((roles.rows.empty() || roles.columns.empty()) && !roles.batch.empty() &&
        (has(roles.batch, all.back()) ||
         volume_of(roles.rows + roles.columns + roles.depth) < short_depth))
      return summed(elementwise_product(a, b, all), needed);
    if (transposed_volume(b, a, needed) < transposed_volume(a, b, needed))
      return matrix_product(b, a, Roles(b, a, needed));
    return matrix_product(a, b, roles);
  }

  Planning& p_;
  std::vector<Term> terms_;
  Labels all_labels_;
  std::array<size_t, 'z' + 1> sizes_{};
  size_t ellipsis_rank_ = 0;
};

void infer_einsum(Inference& inference) {
  const std::string_view equation = inference.attributes().find("equation")->texts[0];
  const size_t arrow = equation.find("->");
  if (arrow == equation.npos) return;
  const Labels output = parse_term(equation.substr(arrow + 2));
  if (!has(output, '.'))
    inference.set_rank(static_cast<int>(std::min(output.size(), max_rank + 1)));
}

void plan_einsum(Planning& p) { p.set_output(0, Einsum(p).plan()); }

constexpr Operator operators[] = {
    {.name = "Einsum",
     .inputs = "inputs:T...",
     .outputs = "y:T",
     .types = types::numbers,
     .attributes = "equation:string!",
     .infer = infer_einsum,
     .plan = plan_einsum,
     .primitive = Primitive::matmul},
};

}  // namespace

FOURLANE_FAMILY(einsum_operators, operators)

}  // namespace fourlane
