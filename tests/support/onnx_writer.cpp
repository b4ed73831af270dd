// The field numbers are those of onnx.proto.
#include "tests/support/onnx_writer.h"

#include <algorithm>

#include "tests/support/tensor_text.h"

namespace fourlane::test {
namespace {

using Words = std::vector<std::string>;

enum GraphField : uint8_t { graph_node = 1, graph_initializer = 5, graph_input = 11, graph_output };

std::string varint(uint64_t number) {
  std::string bytes;
  for (; number >= 0x80; number >>= 7) bytes += static_cast<char>(number | 0x80);
  return bytes + static_cast<char>(number);
}

std::string_view bytes_of(const Tensor& tensor) {
  return {reinterpret_cast<const char*>(tensor.data()), byte_size(tensor.type(), tensor.shape())};
}

std::string tensor_proto(std::string_view name, const Tensor& tensor) {
  enum Field : uint8_t { dims = 1, data_type = 2, tensor_name = 8, raw_data = 9 };
  std::string proto;
  for (const size_t size : tensor.shape()) proto += number_field(dims, size);
  return proto + number_field(data_type, static_cast<uint64_t>(tensor.type())) +
         bytes_field(tensor_name, name) + bytes_field(raw_data, bytes_of(tensor));
}

// `shape` is "any", a list of sizes and names, or empty for the tensor's rank.
std::string input_proto(std::string_view name, const Tensor& tensor, std::string_view shape) {
  std::string sizes;
  for (const std::string& size :
       shape.empty() ? Words(tensor.shape().rank(), "?") : split(shape, "[,]:")) {
    sizes += bytes_field(
        1, is_tensor_text(size) ? number_field(1, std::stoll(size)) : bytes_field(2, size));
  }
  std::string type = number_field(1, static_cast<uint64_t>(tensor.type()));
  if (shape != "any") type += bytes_field(2, sizes);
  return bytes_field(1, name) + bytes_field(2, bytes_field(1, type));
}

enum AttributeField : uint8_t { real = 2, integer, text, tensor, graph, reals, integers, texts };

// An attribute's type is numbered one less than the field that holds its value.
std::string attribute_type(AttributeField field) { return number_field(20, field - 1); }

std::string attribute_value(std::string_view value) {
  constexpr uint32_t reference = 21;
  if (value[0] == '@') return bytes_field(reference, value.substr(1));
  // Such as "(Relu,Tanh)".
  if (value[0] == '(') {
    std::string proto = attribute_type(texts);
    for (const std::string& item : split(value, "(,)")) proto += bytes_field(texts, item);
    return proto;
  }
  if (!is_tensor_text(value)) return attribute_type(text) + bytes_field(text, value);
  const Tensor parsed = parse_tensor(value);
  if (value[0] >= 'a')
    return attribute_type(tensor) + bytes_field(tensor, tensor_proto("", parsed));
  const bool is_list = value[0] == '[';
  if (parsed.type() == DataType::float32) {
    if (is_list) return attribute_type(reals) + bytes_field(reals, bytes_of(parsed));
    return attribute_type(real) + varint(real << 3 | 5).append(bytes_of(parsed));
  }
  const AttributeField field = is_list ? integers : integer;
  std::string proto = attribute_type(field);
  for (const int64_t number : parsed.elements<int64_t>()) proto += number_field(field, number);
  return proto;
}

class Writer {
 public:
  Writer(std::string_view source, Literals literals) : literals_(literals) {
    std::string spaced;
    for (const char letter : source) {
      spaced += letter == ';' || letter == '\n' ? std::string(" ; ") : std::string(1, letter);
    }
    words_ = split(spaced, " ");
  }

  OnnxFile write() {
    enum Field : uint8_t { ir_version = 1, model_graph = 7, opset_import = 8 };
    const std::string body = graph_proto();
    return {number_field(ir_version, ir_version_) + bytes_field(model_graph, body + shared_) +
                bytes_field(opset_import, number_field(2, opset_)) + functions_,
            feeds_};
  }

 private:
  bool statement_ends() const {
    return next_ == words_.size() || words_[next_] == ";" || words_[next_] == "}";
  }
  const std::string& take() { return words_.at(next_++); }
  bool take_if(std::string_view word) {
    const bool matches = next_ < words_.size() && words_[next_] == word;
    if (matches) ++next_;
    return matches;
  }

  void add_function() {
    enum Field : uint8_t { name = 1, domain = 10, function_of_model = 25 };
    const std::string head = bytes_field(name, take()) + bytes_field(domain, "local");
    take();
    functions_ += bytes_field(function_of_model, head + graph_proto(true));
  }

  std::string graph_proto(bool is_function = false) {
    enum FunctionField : uint8_t { function_input = 4, function_output, function_node = 7 };
    const auto port = [&](GraphField field, FunctionField in_function, const std::string& name) {
      const Words parts = split(name, ":");
      if (parts.size() > 1)
        return bytes_field(field, input_proto(parts[0], Tensor(), name.substr(parts[0].size())));
      return is_function ? bytes_field(in_function, name)
                         : bytes_field(field, bytes_field(1, name));
    };
    std::string proto;
    Words outputs;
    while (next_ < words_.size() && !take_if("}")) {
      if (take_if(";")) continue;
      if (take_if("opset")) {
        opset_ = std::stoul(take());
      } else if (take_if("ir_version")) {
        ir_version_ = std::stoul(take());
      } else if (take_if("input")) {
        const std::string& name = take();
        const Tensor feed = parse_tensor(take());
        add_input(name, feed, take_if("as") ? take() : "");
      } else if (take_if("takes")) {
        while (!statement_ends()) proto += port(graph_input, function_input, take());
      } else if (take_if("function")) {
        add_function();
      } else if (take_if("constant")) {
        const std::string& name = take();
        proto += bytes_field(graph_initializer, tensor_proto(name, parse_tensor(take())));
      } else if (take_if("return")) {
        for (outputs.clear(); !statement_ends();) outputs.push_back(take());
      } else {
        outputs = take_results();
        proto += bytes_field(is_function ? uint32_t{function_node} : uint32_t{graph_node},
                             node_proto(outputs));
      }
    }
    for (const std::string& name : outputs) {
      if (name != "_") proto += port(graph_output, function_output, name);
    }
    return proto;
  }

  Words take_results() {
    const size_t start = next_;
    Words names;
    while (!statement_ends()) {
      if (take_if("=")) return names;
      names.push_back(take());
      if (names.back().ends_with('{')) break;
    }
    next_ = start;
    return {"y"};
  }

  std::string node_proto(const Words& results) {
    enum Field : uint8_t { input = 1, output = 2, op_type = 4, attribute = 5, domain = 7 };
    // Such as "com.example:Custom".
    const Words type = split(take(), ":");
    std::string proto = bytes_field(op_type, type.back());
    if (type.size() > 1) proto += bytes_field(domain, type[0]);
    for (const std::string& name : results) proto += bytes_field(output, name == "_" ? "" : name);
    while (!statement_ends()) {
      const Words parts = split(take(), "=");
      if (parts.size() == 1) {
        proto += bytes_field(input, operand_name(parts[0]));
        continue;
      }
      const std::string value = parts[1] == "{"
                                    ? attribute_type(graph) + bytes_field(graph, graph_proto())
                                    : attribute_value(parts[1]);
      proto += bytes_field(attribute, bytes_field(1, parts[0]) + value);
    }
    return proto;
  }

  std::string operand_name(const std::string& word) {
    if (!is_tensor_text(word)) return word == "_" ? "" : word;
    std::string name = "literal" + std::to_string(literal_count_++);
    if (literals_ == Literals::constants ||
        (literals_ == Literals::first_is_input && literal_count_ > 1)) {
      shared_ += bytes_field(graph_initializer, tensor_proto(name, parse_tensor(word)));
    } else {
      add_input(name, parse_tensor(word), literals_ == Literals::inputs_of_any_rank ? "any" : "");
    }
    return name;
  }

  void add_input(std::string_view name, const Tensor& feed, std::string_view shape) {
    shared_ += bytes_field(graph_input, input_proto(name, feed, shape));
    feeds_.push_back(feed);
  }

  Literals literals_;
  Words words_;
  size_t next_ = 0;
  size_t literal_count_ = 0;
  uint64_t opset_ = 20;
  uint64_t ir_version_ = 9;
  std::string shared_;  // Fields of the outermost graph, wherever their statements stand.
  std::string functions_;
  std::vector<Tensor> feeds_;
};

}  // namespace

OnnxFile write_onnx(std::string_view text, Literals literals) {
  return Writer(text, literals).write();
}

std::string number_field(uint32_t field, uint64_t number) {
  return varint(field << 3) + varint(number);
}

std::string bytes_field(uint32_t field, std::string_view bytes) {
  return (varint(field << 3 | 2) + varint(bytes.size())).append(bytes);
}

}  // namespace fourlane::test
