// Containers as a session's inputs and outputs. tests/backend has more, through JavaScript.
#include "tests/support/models.h"

namespace fourlane::test {
namespace {

// TypeProtos, by the field numbers of onnx.proto.
std::string tensor_of(DataType type) {
  return bytes_field(1, number_field(1, static_cast<uint64_t>(type)));
}
std::string sequence_of(const std::string& type) { return bytes_field(4, bytes_field(1, type)); }
std::string optional_of(const std::string& type) { return bytes_field(9, bytes_field(1, type)); }
std::string map_to(const std::string& type) {
  return bytes_field(
      5, number_field(1, static_cast<uint64_t>(DataType::int64)) + bytes_field(2, type));
}

// A model whose input "x" is also its output.
Model passing(const std::string& type) {
  const std::string port = bytes_field(1, "x") + bytes_field(2, type);
  return load_bytes(number_field(1, 8) +
                    bytes_field(7, bytes_field(11, port) + bytes_field(12, port)));
}

void feed(Session& session, const std::vector<std::string>& texts) {
  std::vector<Tensor> tensors;
  ContainerView given;
  for (const std::string& text : texts)
    given.tensors.push_back(tensors.emplace_back(parse_tensor(text)).view());
  session.set_container(0, given);
}

std::string text_of(const ContainerView& container) {
  std::string text = container.has_value ? "" : "none";
  for (const TensorView& tensor : container.tensors) text += to_text(tensor) + ";";
  return text;
}

TEST_CASE("an optional sequence may be empty, or hold an empty sequence") {
  const Model model = passing(optional_of(sequence_of(tensor_of(DataType::int64))));
  CHECK(model.inputs()[0].container == Container::optional_sequence);
  Session session(model);
  session.run();
  CHECK_EQ(text_of(session.output_container(0)), "none");
  feed(session, {});
  session.run();
  CHECK_EQ(text_of(session.output_container(0)), "");
  feed(session, {"[1,2]", "3"});
  session.run();
  session.set_container(0, {.has_value = false});
  CHECK_EQ(text_of(session.output_container(0)), "int64[2]:1,2;int64[]:3;");
  session.run();
  CHECK_EQ(text_of(session.output_container(0)), "none");
}

TEST_CASE("a state can be fed from a view of itself, and owns its text") {
  const Carry carry{0, 0};
  Session session(passing(sequence_of(tensor_of(DataType::string))), {}, {&carry, 1});
  session.set_container(0, {{Tensor::of_strings({2}, {"one", "two"}).view()}});
  for (int i = 0; i < 3; ++i) {
    session.run();
    session.set_container(0, session.state_container(0));
  }
  const TensorView kept = session.state_container(0).tensors.at(0);
  CHECK_EQ(static_cast<const StringRef*>(kept.data)[1].text(), "two");
}

TEST_CASE("tensors that do not make up the container are refused") {
  const std::string floats = tensor_of(DataType::float32);
  const auto check_refuses = [](const std::string& type, const std::vector<std::string>& texts,
                                std::string_view parts) {
    Session session(passing(type));
    check_mentions(error_of([&] { feed(session, texts); }), parts);
  };
  check_refuses(floats, {"[1.0]"}, "badType...input 0 is a tensor");
  check_refuses(sequence_of(floats), {"[1.0]", "[1]"}, "badType...element 1...must be float32");
  check_refuses(optional_of(floats), {"[1.0]", "[1.0]"}, "badInput...2 tensors");
  check_refuses(map_to(floats), {"[1]"}, "badInput...1 tensors");
  check_refuses(map_to(floats), {"[1,2]", "[1.0]"}, "badShape...keys of shape [2]");
  check_refuses(map_to(floats), {"[1]", "float32[1,1]:1"}, "badShape...values of shape [1, 1]");
  check_refuses(sequence_of(map_to(floats)), {"1", "1.0"}, "badShape");

  Session session(passing(sequence_of(floats)));
  check_mentions(error_of([&] { session.set_container(0, {.has_value = false}); }), "no optional");
  check_mentions(error_of([&] { session.input(0, {8}); }), "badType...input 0 is a sequence");
  check_mentions(error_of([&] { session.run(); }), "badInput...missing");
  feed(session, {});
  session.run();
  check_mentions(error_of([&] { session.output(0); }), "badType...output 0 is a sequence");
}

}  // namespace
}  // namespace fourlane::test
