// Einsum, as a chain of batched matrix products.
#include <algorithm>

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

    Term result = terms_[0];
    for (size_t i = 1; i < terms_.size(); ++i) {
      Labels needed = output;
      for (size_t later = i + 1; later < terms_.size(); ++later) needed += terms_[later].labels;
      const Term left = summed(result, needed + terms_[i].labels);
      const Term right = summed(terms_[i], needed + result.labels);
      result = contracted(left, right, needed);
    }
    return arranged(summed(result, output), output);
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
    const Operand sums = reduced(p_, kernels::Reduction::sum, arranged(term, kept + dropped),
                                 {elements_of(kept), elements_of(dropped), 1});
    return {sums.view(shape_of(kept)), kept};
  }

  // The product of two terms, summed over the labels that they share and that are not needed.
  Term contracted(const Term& a, const Term& b, std::string_view needed) {
    const Labels shared = filtered(a.labels, b.labels, true);
    const Labels batch = filtered(shared, needed, true);
    const Labels depth = filtered(shared, needed, false);
    const Labels rows = filtered(a.labels, shared, false);
    const Labels columns = filtered(b.labels, shared, false);
    const auto matrices = [&](const Term& term, const Labels& first, const Labels& second) {
      return arranged(term, batch + first + second)
          .view({elements_of(batch), elements_of(first), elements_of(second)});
    };
    const Operand left = matrices(a, rows, depth);
    const Operand right = matrices(b, depth, columns);
    const Labels labels = batch + rows + columns;
    return {multiplied(p_, left, right).view(shape_of(labels)), labels};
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
