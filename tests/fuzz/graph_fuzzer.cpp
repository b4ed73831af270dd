// Plans and runs valid graphs whose attributes, shapes and indices have been changed.
#include <cstring>

#include "tests/fuzz/fuzzer.h"
#include "tests/fuzz/mutate_graph.h"

namespace fourlane::test {
namespace {

// Past this a run is slow because it is large, which is no finding.
constexpr size_t most_input_bytes = 1 << 17;

void feed(const Model& model, Session& session) {
  for (size_t i = 0; i < model.inputs().size(); ++i) {
    const Port& port = model.inputs()[i];
    if (port.has_default) continue;
    Shape shape;
    for (const Dimension& axis : port.shape.value_or(std::vector<Dimension>(2)))
      shape.push_back(checked_size(axis.size.value_or(2)));
    const size_t bytes = byte_size(port.type, shape);
    if (bytes > most_input_bytes) throw std::bad_alloc();
    void* const data = session.input(i, shape);
    std::memset(data, 0, bytes);
    for (size_t k = 0; k < shape.elements(); ++k) {
      static_cast<char*>(data)[k * size_of(port.type)] = static_cast<char>(k % 2);
      if (port.type == DataType::float32)
        static_cast<float*>(data)[k] = static_cast<float>(k % 7) - 2;
    }
  }
}

// A second run finds other leftovers in its memory, so it shows what is read before it is written.
void run_twice(const Model& model) {
  Session session(model);
  feed(model, session);
  session.run();
  std::vector<Tensor> first;
  first.reserve(session.output_count());
  for (size_t i = 0; i < session.output_count(); ++i) first.emplace_back(session.output(i));
  const std::string text = model.describe();
  if (text.find("Random") != text.npos) return;
  session.run();
  for (size_t i = 0; i < first.size(); ++i) {
    const TensorView again = session.output(i);
    const size_t bytes = first[i].buffer()->size();
    require(again.shape == first[i].shape() &&
                (bytes == 0 || std::memcmp(again.data, first[i].data(), bytes) == 0),
            "a second run gives other results");
  }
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
