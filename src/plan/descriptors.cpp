#include "plan/descriptors.h"

namespace fourlane {
namespace {

using namespace descriptor;

class AccessList {
 public:
  std::vector<Access> take() { return std::move(accesses_); }

  void operator()(const Copy& d) {
    read(d.from);
    write(d.to);
  }
  void operator()(const Elementwise& d) {
    read(d.x, d.stages);
    write(d.y);
  }
  void operator()(const MatMul& d) {
    read(d.a, d.b, d.epilogue);
    write(d.y);
  }
  void operator()(const Convolution& d) {
    read(d.x, d.weights, d.epilogue);
    write(d.y);
  }
  void operator()(const Normalization& d) {
    read(d.x, d.scale, d.bias);
    write(d.y, d.means, d.inverse_deviations);
  }
  void operator()(const Attention& d) {
    read(d.queries, d.keys, d.values, d.bias, d.key_counts, d.sinks);
    write(d.y, d.scores);
  }
  void operator()(const Gather& d) {
    read(d.x, d.positions);
    write(d.y);
  }
  void operator()(const BlockMatMul& d) {
    read(d.a, d.weights, d.scales, d.zero_points, d.epilogue);
    write(d.y);
  }
  void operator()(const Reduce& d) { read_and_write(d.x, d.y); }
  void operator()(const Pooling& d) { read_and_write(d.x, d.y); }
  void operator()(const Softmax& d) { read_and_write(d.x, d.y); }
  void operator()(const Resize& d) { read_and_write(d.x, d.y); }

 private:
  void read(const auto&... operands) { (add(operands, false), ...); }
  void write(const auto&... operands) { (add(operands, true), ...); }

  void read_and_write(const Operand& x, const Operand& y) {
    read(x);
    write(y);
  }

  void add(const Operand& operand, bool writes) {
    if (operand && operand.elements() > 0)
      accesses_.push_back({&operand, operand.address, operand.bytes(), writes, false});
  }

  void add(const View& view, bool writes) {
    if (view.shape.elements() == 0) return;
    ptrdiff_t lowest = 0;
    ptrdiff_t highest = 0;
    for (size_t axis = 0; axis < view.shape.rank(); ++axis) {
      const ptrdiff_t reach = static_cast<ptrdiff_t>(view.shape[axis] - 1) * view.strides[axis];
      (reach < 0 ? lowest : highest) += reach;
    }
    const size_t width = size_of(view.tensor.type);
    const auto spanned = static_cast<size_t>(highest - lowest + 1);
    accesses_.push_back({&view.tensor, view.tensor.address + lowest * width, spanned * width,
                         writes, view.shape.elements() < spanned});
  }

  void add(std::span<const Stage> stages, bool /*writes*/) {
    for (const Stage& stage : stages) read(stage.other);
  }

  void add(const Epilogue& epilogue, bool /*writes*/) {
    read(epilogue.bias, epilogue.residual, epilogue.activations);
  }

  std::vector<Access> accesses_;
};

}  // namespace

std::vector<Access> accesses_of(const Descriptor& descriptor) {
  AccessList list;
  std::visit(list, descriptor);
  return list.take();
}

}  // namespace fourlane
