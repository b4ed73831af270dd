// Gives any bytes to a trainer as its checkpoint. One that is refused must change nothing.
#include "tests/fuzz/fuzzer.h"

namespace fourlane::test {
namespace {

// It fits tests/data/checkpoint-1.safetensors.
Trainer new_trainer() {
  GraphBuilder g;
  const auto loss = g.op("ReduceSum", {g.parameter("w", Shape{2}, {})});
  return {g, loss, {.model = {.threads = 1}}};
}

std::vector<std::byte> saved(const Trainer& trainer) {
  std::vector<std::byte> file;
  trainer.save([&](auto piece) { file.insert(file.end(), piece.begin(), piece.end()); });
  return file;
}

void restore(std::span<const std::byte> bytes) {
  static Trainer trainer = new_trainer();
  static const std::vector<std::byte> first = saved(trainer);
  if (!succeeds([&] { trainer.restore(bytes); })) {
    require(saved(trainer) == first, "a checkpoint that was refused has changed the trainer");
    return;
  }
  require(succeeds([&] { trainer.restore(saved(trainer)); }), "a saved checkpoint is refused");
  Session batch(trainer.model());
  succeeds([&] { trainer.step(batch); });
  trainer.restore(first);
}

}  // namespace
}  // namespace fourlane::test

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  fourlane::test::restore(std::as_bytes(std::span(data, size)));
  return 0;
}
