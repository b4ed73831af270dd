#include "tests/support/test_device.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "tests/support/plain_primitives.h"

namespace fourlane::test {
namespace {

using Bytes = std::vector<std::byte>;

// A copy of a descriptor, and of all that it points to.
struct KeptDescriptor {
  Descriptor descriptor;
  std::vector<descriptor::Stage> stages;
  std::vector<uint32_t> counts, rows;
  std::vector<double> weights;

  explicit KeptDescriptor(const Descriptor& given) : descriptor(given) {
    std::visit([&](auto& kind) { keep_parts(kind); }, descriptor);
  }

  void keep(std::span<const descriptor::Stage>& given) {
    stages.assign(given.begin(), given.end());
    given = stages;
  }

  template <class Kind>
  void keep_parts(Kind& d) {
    if constexpr (requires { d.stages; }) keep(d.stages);
    if constexpr (requires { d.epilogue; }) keep(d.epilogue.activations);
    if constexpr (requires { d.product; }) keep_parts(d.product);
    if constexpr (requires { d.taps; }) {
      const size_t room = d.output_length * d.taps.most;
      counts.assign(d.taps.counts, d.taps.counts + d.output_length);
      rows.assign(d.taps.rows, d.taps.rows + room);
      weights.assign(d.taps.weights, d.taps.weights + room);
      d.taps = {d.taps.most, counts.data(), rows.data(), weights.data()};
    }
  }
};

// Queued work shares what these hold, so it outlasts them.

struct TestBuffer final : DeviceBuffer {
  std::shared_ptr<Bytes> bytes;
};

struct TestKernel final : DeviceKernel {
  std::shared_ptr<const KeptDescriptor> kept;
};

struct TestReadback final : Readback {
  std::shared_ptr<std::optional<Bytes>> arrived = std::make_shared<std::optional<Bytes>>();

  bool take(std::byte* to) override {
    const std::optional<Bytes>& bytes = *arrived;
    if (bytes) std::ranges::copy(*bytes, to);
    return bytes.has_value();
  }
};

const std::shared_ptr<Bytes>& bytes_of(DeviceBuffer& buffer) {
  return static_cast<TestBuffer&>(buffer).bytes;
}

}  // namespace

Primitives all_primitives() {
  Primitives all;
  for (size_t i = 1; i <= std::variant_size_v<Descriptor>; ++i)
    all.insert(static_cast<Primitive>(i));
  return all;
}

void TestDevice::finish() {
  for (const std::function<void()>& work : std::exchange(queue_, {})) work();
}

bool TestDevice::supports(Primitive primitive, DataType type) const {
  const bool only_moves = primitive == Primitive::copy || primitive == Primitive::gather;
  // Float64 holds every value of the narrower types.
  const bool has_other_types =
      primitive >= Primitive::pointwise && size_of(type) > 0 && size_of(type) <= 4;
  return taken_.contains(primitive) && (only_moves || has_other_types || type == DataType::float32);
}

std::unique_ptr<DeviceKernel> TestDevice::prepare(const Descriptor& descriptor) {
  const std::vector<Access> accesses = accesses_of(descriptor);
  const Primitive primitive = primitive_of(descriptor);
  if (!supports(primitive, accesses.back().operand->type)) return nullptr;
  if (primitive == Primitive::pointwise && !supports(primitive, accesses[0].operand->type))
    return nullptr;
  if (declines && declines(descriptor)) return nullptr;
  ++counts.preparations;
  auto kernel = std::make_unique<TestKernel>();
  kernel->kept = std::make_shared<KeptDescriptor>(descriptor);
  return kernel;
}

std::unique_ptr<DeviceBuffer> TestDevice::allocate(size_t bytes) {
  ++counts.allocations;
  auto buffer = std::make_unique<TestBuffer>();
  // As floats these are NaN, so that a missing upload shows.
  buffer->bytes = std::make_shared<Bytes>(bytes, std::byte{0xff});
  return buffer;
}

void TestDevice::write(DeviceBuffer& buffer, std::span<const std::byte> from) {
  ++counts.writes;
  REQUIRE_LE(from.size(), bytes_of(buffer)->size());
  const std::shared_ptr<Bytes>& to = bytes_of(buffer);
  Bytes staged(from.begin(), from.end());
  queue_.emplace_back([to, staged = std::move(staged)] { std::ranges::copy(staged, to->begin()); });
}

std::unique_ptr<DeviceBuffer> TestDevice::constant(std::span<const std::byte> bytes) {
  std::unique_ptr<DeviceBuffer> buffer = allocate(bytes.size());
  write(*buffer, bytes);
  return buffer;
}

void TestDevice::copy(Binding from, DeviceBuffer& to, size_t bytes) {
  const std::shared_ptr<Bytes>& source = bytes_of(*from.buffer);
  const std::shared_ptr<Bytes>& target = bytes_of(to);
  REQUIRE_LE(from.byte_offset + bytes, source->size());
  REQUIRE_LE(bytes, target->size());
  queue_.emplace_back([source, target, offset = from.byte_offset, bytes] {
    std::copy_n(source->data() + offset, bytes, target->data());
  });
}

void TestDevice::dispatch(DeviceKernel& kernel, std::span<const Binding> bindings) {
  const auto& kept = static_cast<TestKernel&>(kernel).kept;
  ++counts.dispatches;
  dispatched.insert(primitive_of(kept->descriptor));
  const std::vector<Access> accesses = accesses_of(kept->descriptor);
  REQUIRE_EQ(bindings.size(), accesses.size());
  Places places;
  std::vector<std::shared_ptr<Bytes>> held;
  for (size_t i = 0; i < accesses.size(); ++i) {
    const Access& access = accesses[i];
    Bytes& bytes = *held.emplace_back(bytes_of(*bindings[i].buffer));
    const size_t before = access.operand->address.offset - access.start.offset;
    REQUIRE_GE(bindings[i].byte_offset, before);
    REQUIRE_LE(bindings[i].byte_offset - before + access.bytes, bytes.size());
    places[access.operand] = bytes.data() + bindings[i].byte_offset;
  }
  queue_.emplace_back([kept, places, held] { run_plainly(kept->descriptor, places); });
}

std::unique_ptr<Readback> TestDevice::read(DeviceBuffer& buffer, size_t bytes) {
  ++counts.reads;
  const std::shared_ptr<Bytes>& from = bytes_of(buffer);
  REQUIRE_LE(bytes, from->size());
  auto readback = std::make_unique<TestReadback>();
  const auto& arrived = readback->arrived;
  queue_.emplace_back(
      [from, bytes, arrived] { arrived->emplace(from->data(), from->data() + bytes); });
  return readback;
}

}  // namespace fourlane::test
