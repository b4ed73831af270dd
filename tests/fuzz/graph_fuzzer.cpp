// Plans and runs valid graphs whose attributes, shapes and indices have been changed.
#include <algorithm>
#include <cstring>

#include "tests/fuzz/fuzzer.h"
#include "tests/fuzz/mutate_graph.h"

namespace fourlane::test {
namespace {

// Past this a run is slow because it is large, which is no finding.
constexpr size_t most_input_bytes = 1 << 17;

// One tensor, or one map whose one key is 0 or "". Returns the place for its values.
void* feed_container(Session& session, size_t i, const Port& port, const Shape& shape) {
  if (!is_map(port.container)) return session.set_container(i, {{{port.type, shape}}})[0];
  constexpr int64_t key = 0;
  return session.set_container(
      i, {{{port.key_type, {1}, port.key_type == DataType::int64 ? &key : nullptr},
           {port.type, {1}}}})[1];
}

// The tensors of all outputs.
std::vector<TensorView> results_of(const Model& model, const Session& session) {
  std::vector<TensorView> tensors;
  for (size_t i = 0; i < session.output_count(); ++i) {
    if (model.outputs()[i].container == Container::none) {
      tensors.push_back(session.output(i));
    } else {
      for (const TensorView& part : session.output_container(i).tensors) tensors.push_back(part);
    }
  }
  return tensors;
}

void feed(const Model& model, Session& session) {
  for (size_t i = 0; i < model.inputs().size(); ++i) {
    const Port& port = model.inputs()[i];
    if (port.has_default) continue;
    Shape shape;
    for (const Dimension& axis : port.shape.value_or(std::vector<Dimension>(2)))
      shape.push_back(checked_size(axis.size.value_or(2)));
    if (is_map(port.container)) shape = {1};
    const size_t bytes = byte_size(port.type, shape);
    if (bytes > most_input_bytes) throw std::bad_alloc();
    void* const data = port.container == Container::none ? session.input(i, shape)
                                                         : feed_container(session, i, port, shape);
    std::memset(data, 0, bytes);
    for (size_t k = 0; port.type != DataType::string && k < shape.elements(); ++k) {
      static_cast<char*>(data)[k * size_of(port.type)] = static_cast<char>(k % 2);
      if (port.type == DataType::float32)
        static_cast<float*>(data)[k] = static_cast<float>(k % 7) - 2;
    }
  }
}

bool is_same(const Tensor& a, const TensorView& b) {
  if (a.shape() != b.shape) return false;
  if (b.type == DataType::string) {
    const std::span strings(static_cast<const StringRef*>(b.data), b.shape.elements());
    return std::ranges::equal(a.elements<StringRef>(), strings, {}, &StringRef::text,
                              &StringRef::text);
  }
  const size_t bytes = a.buffer()->size();
  return bytes == 0 || std::memcmp(a.data(), b.data, bytes) == 0;
}

// A second run finds other leftovers in its memory, so it shows what is read before it is written.
void run_twice(const Model& model) {
  Session session(model);
  feed(model, session);
  session.run();
  std::vector<Tensor> first;
  for (const TensorView& result : results_of(model, session)) first.emplace_back(result);
  const std::string text = model.describe();
  if (text.find("Random") != text.npos) return;
  session.run();
  require(std::ranges::equal(first, results_of(model, session), is_same),
          "a second run gives other results");
}

void try_model(std::span<const std::byte> bytes) {
  // The size stands in for a choice, so that a finding can be run again.
  const std::vector<std::string> sets = instruction_sets();
  ModelOptions options{sets[bytes.size() % sets.size()], false, {}, 1, 100};
  std::optional<Model> model;
  succeeds([&] { model = Model::load(bytes, options); });
  if (!model) return;
  const Model& plain = *model;
  const bool ran = succeeds([&] { run_twice(plain); });
  options.optimize = true;
  succeeds([&] { run_twice(Model::load(bytes, options)); });
  if (!ran || bytes.size() % 4 != 0 || plain.inputs().empty()) return;
  succeeds([&] {
    GraphBuilder graph(bytes);
    const auto y = graph.value(plain.outputs()[0].name);
    const auto dx = graph.gradients(y, {graph.value(plain.inputs()[0].name)})[0];
    run_twice(graph.build({{"dx", dx}}, options));
  });
}

}  // namespace
}  // namespace fourlane::test

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  fourlane::test::try_model(std::as_bytes(std::span(data, size)));
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room, unsigned seed) {
  const std::string changed =
      fourlane::test::mutate_graph({reinterpret_cast<const char*>(data), size}, seed);
  if (changed.size() > room) return size;
  std::copy(changed.begin(), changed.end(), data);
  return changed.size();
}
