#include "graph/printer.h"

#include <cmath>

#include "base/fail.h"

namespace fourlane {
namespace {

// To six digits. printf() would add more to the download than all of this file, and pow() as much.
std::string real_text(double x) {
  if (x < 0) return "-" + real_text(-x);
  if (x == 0 || !std::isfinite(x)) return x == 0 ? "0" : x > 0 ? "inf" : "nan";
  int exponent = 5;
  for (; x < 1e5; x *= 10) --exponent;
  for (; std::nearbyint(x) >= 1e6; x /= 10) ++exponent;
  const bool is_plain = exponent >= -3 && exponent <= 5;
  const size_t decimals = 5 - (is_plain ? exponent : 0);
  std::string digits = fill_in("{}", {static_cast<int64_t>(std::nearbyint(x))});
  while (digits.size() <= decimals) digits = fill_in("0{}", {digits});
  digits = fill_in("{}.{}", {digits.substr(0, digits.size() - decimals),
                             digits.substr(digits.size() - decimals)});
  while (digits.back() == '0') digits.pop_back();
  if (digits.back() == '.') digits.pop_back();
  return is_plain ? digits : fill_in("{}e{}", {digits, exponent});
}

std::string attribute_text(const Attribute& attribute) {
  switch (attribute.kind) {
    case Attribute::Kind::integer: return fill_in("{}", {attribute.integers[0]});
    case Attribute::Kind::integers: return fill_in("{}", {attribute.integers});
    case Attribute::Kind::real: return real_text(attribute.reals[0]);
    case Attribute::Kind::text: return fill_in("{}", {Quoted{attribute.texts[0]}});
    default: return "...";
  }
}

class Printer {
 public:
  explicit Printer(const Graph& graph) : graph_(graph), numbers_(graph.values.size()) {}

  std::string run() {
    for (const GraphInput& input : graph_.inputs) {
      text_ += fill_in("{} = input {}: {}\n",
                       {name(input.value), Quoted{input.port.name}, input.port.type});
    }
    print_nodes(graph_.body, "");
    for (size_t i = 0; i < graph_.outputs.size(); ++i) {
      text_ += fill_in("output {} = {}\n",
                       {Quoted{graph_.outputs[i].name}, name(graph_.body.outputs[i])});
    }
    return text_;
  }

 private:
  std::string name(ValueId id) {
    if (id == no_value) return "_";
    if (const Tensor& constant = graph_.constant(id))
      return fill_in("{}{}", {constant.type(), constant.shape()});
    if (numbers_[id] == 0) numbers_[id] = ++last_number_;
    return fill_in("%{}", {numbers_[id]});
  }

  std::string names(const ValueIds& ids) {
    std::string list;
    for (const ValueId id : ids) list += (list.empty() ? "" : ", ") + name(id);
    return list;
  }

  void print_nodes(const Subgraph& subgraph, const std::string& indent) {
    for (const Node& node : subgraph.nodes) {
      std::string arguments = names(node.inputs);
      for (const Attribute& attribute : node.attributes.all()) {
        arguments += fill_in(
            "{}{}={}", {arguments.empty() ? "" : ", ", attribute.name, attribute_text(attribute)});
      }
      text_ += fill_in(
          "{}{} = {}({})  # {}{}{}\n",
          {indent, names(node.outputs), short_name(*node.op), arguments, node.origin.describe(),
           node.channels_last ? ", channels-last" : "", node.on_device ? ", on the device" : ""});
      for (const Subgraph& inner : node.subgraphs) {
        if (!inner.inputs.empty())
          text_ += fill_in("{}  takes {}\n", {indent, names(inner.inputs)});
        print_nodes(inner, indent + "  ");
        text_ += fill_in("{}  gives {}\n", {indent, names(inner.outputs)});
      }
    }
  }

  const Graph& graph_;
  std::vector<uint32_t> numbers_;
  uint32_t last_number_ = 0;
  std::string text_;
};

}  // namespace

std::string_view short_name(const Operator& op) {
  const std::string_view name = op.name;
  return name.substr(name.starts_with(Registry::internal_prefix) ? Registry::internal_prefix.size()
                                                                 : 0);
}

std::string print(const Graph& graph) { return Printer(graph).run(); }

}  // namespace fourlane
