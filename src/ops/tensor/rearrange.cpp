// Rarer ways to move the elements of a tensor, or to keep only some.
#include <algorithm>

#include "kernels/portable/move.h"
#include "ops/common/copy.h"
#include "ops/common/wide.h"

namespace fourlane {
namespace {

void plan_move_axis(Planning& p) {
  const Operand& x = p.input(0);
  const auto axis = [&](const char* name) {
    return p.axis(p.attributes().integer(name), x.rank());
  };
  const size_t from = axis("from");
  const size_t to = axis("to");
  p.set_output(0, moved_axis(p, x, from, to));
}

bool is_channel_major(const Attributes& attributes) {
  return attributes.choice("mode", "DCR CRD") != 0;
}

void infer_depth_and_space(Inference& inference) {
  is_channel_major(inference.attributes());
  inference.set_rank(4);
}

size_t checked_quotient(size_t size, uint64_t divisor, const char* what) {
  if (size % divisor != 0)
    fail(ErrorCode::bad_shape, "{}, {}, is no multiple of {}", what, size, divisor);
  return static_cast<size_t>(size / divisor);
}

size_t checked_product(size_t size, uint64_t factor) {
  return checked_size(
      static_cast<int64_t>(size * std::min<uint64_t>(factor, uint64_t{max_elements} + 1)));
}

void plan_depth_to_space(Planning& p) {
  check_input_rank(p, 0, "the input", 4);
  const Operand& x = p.input(0);
  const size_t block_size = positive_attribute(p, "blocksize");
  const size_t depth =
      checked_quotient(x.shape[1], uint64_t{block_size} * block_size, "the count of channels");
  const Operand y =
      is_channel_major(p.attributes())
          ? transposed(p,
                       x.view({x.shape[0], depth, block_size, block_size, x.shape[2], x.shape[3]}),
                       {0, 1, 4, 2, 5, 3})
          : transposed(p,
                       x.view({x.shape[0], block_size, block_size, depth, x.shape[2], x.shape[3]}),
                       {0, 3, 4, 1, 5, 2});
  p.set_output(0, y.view({x.shape[0], depth, checked_product(x.shape[2], block_size),
                          checked_product(x.shape[3], block_size)}));
}

void plan_space_to_depth(Planning& p) {
  check_input_rank(p, 0, "the input", 4);
  const Operand& x = p.input(0);
  const size_t block_size = positive_attribute(p, "blocksize");
  const size_t height = checked_quotient(x.shape[2], block_size, "the height");
  const size_t width = checked_quotient(x.shape[3], block_size, "the width");
  const Operand y =
      transposed(p, x.view({x.shape[0], x.shape[1], height, block_size, width, block_size}),
                 {0, 3, 5, 1, 2, 4});
  p.set_output(
      0, y.view({x.shape[0], checked_product(x.shape[1], uint64_t{block_size} * block_size), height,
                 width}));
}

void plan_center_crop_pad(Planning& p) {
  const Shape sizes = shape_in(p, 1);
  Operand y = p.input(0);
  const Shape axes = stored_axes(p, p.attributes().integers("axes"), y.rank(), y.rank());
  check_input_shape(p, 1, "the shape", {axes.rank()});
  Shape before = y.shape;
  for (size_t axis = 0; axis < y.rank(); ++axis) before[axis] = 0;
  Shape after = before;
  for (size_t i = 0; i < axes.rank(); ++i) {
    const size_t axis = axes[i];
    const size_t kept = std::min(y.shape[axis], sizes[i]);
    y = sliced(p, y, axis, (y.shape[axis] - kept) / 2, kept);
    before[axis] = (sizes[i] - kept) / 2;
    after[axis] = sizes[i] - kept - before[axis];
  }
  p.set_output(0, padded(p, y, before, after, zero(y.type)));
}

// No matrix reaches as far as these bounds, which keep sums with the diagonal from overflowing.
int64_t bounded_diagonal(int64_t diagonal) {
  return std::clamp<int64_t>(diagonal, -int64_t{max_elements}, max_elements);
}

void plan_trilu(Planning& p) {
  const int64_t diagonal = bounded_diagonal(scalar_integer(p, 1, "k"));
  const Operand& x = p.input(0);
  const size_t height = x.shape[p.axis(-2, x.rank())];
  const Operand y = expanded(p, x, x.shape);
  const size_t matrices = x.shape.elements(0, x.rank() - 2);
  const size_t columns = x.shape.back();
  const size_t width = size_of(x.type);
  const bool keeps_upper = p.attributes().integer("upper", 1) != 0;
  const Address zeros = zero(x.type).address;
  const Address out = y.address;
  // One side of the diagonal is set to 0, in the same row of all matrices at once.
  p.step([=](const StepContext& context) {
    for (size_t row = 0; row < height; ++row) {
      const int64_t edge = static_cast<int64_t>(row) + diagonal + (keeps_upper ? 0 : 1);
      const auto left =
          static_cast<size_t>(std::clamp(edge, int64_t{0}, static_cast<int64_t>(columns)));
      kernels::portable::copy_items(
          {.item_size = width,
           .rows = matrices,
           .columns = keeps_upper ? left : columns - left,
           .from = {context.at<std::byte>(zeros), 0, 0},
           .to = {context.at<std::byte>(out) + (row * columns + (keeps_upper ? 0 : left)) * width,
                  static_cast<ptrdiff_t>(height * columns * width),
                  static_cast<ptrdiff_t>(width)}});
    }
  });
  p.set_output(0, y);
}

void infer_eye(Inference& inference) {
  const int64_t type = inference.attributes().integer("dtype");
  inference.set_type(type != 0 ? data_type_from_onnx(type) : inference.input(0).type);
  inference.set_rank(2);
}

void plan_eye(Planning& p) {
  check_input_rank(p, 0, "the input", 2);
  const Shape& shape = p.input(0).shape;
  const int64_t diagonal = bounded_diagonal(p.attributes().integer("k"));
  const auto row = static_cast<size_t>(std::max<int64_t>(-diagonal, 0));
  const auto column = static_cast<size_t>(std::max<int64_t>(diagonal, 0));
  const Operand y = expanded(p, zero(p.output_type()), shape);
  if (row < shape[0] && column < shape[1]) {
    const Operand one = converted(p, scalar(p, 1, DataType::float32), y.type);
    emit_copy(
        p, y.type, {std::min(shape[0] - row, shape[1] - column)}, {one.address, {}},
        {y.view({}, row * shape[1] + column).address, {static_cast<ptrdiff_t>(shape[1] + 1)}});
  }
  p.set_output(0, y);
}

void infer_unfold(Inference& inference) {
  if (const int rank = inference.input(0).rank; rank != unknown_rank) inference.set_rank(rank + 1);
}

// As PyTorch's unfold: one axis counts sliding windows, and a new last one runs through each.
void plan_unfold(Planning& p) {
  const Operand& x = p.input(0);
  const size_t axis = p.axis(p.attributes().integer("dim", -1), x.rank());
  const size_t size = positive_attribute(p, "size");
  const size_t length = x.shape[axis];
  if (size > length) fail(ErrorCode::bad_shape, "size {} is larger than the axis", size);
  const size_t step = std::min(positive_attribute(p, "step", 1), length);
  Shape shape = x.shape;
  shape[axis] = (length - size) / step + 1;
  shape.push_back(size);
  Strides strides = strides_of(x.shape);
  strides[x.rank()] = strides[axis];
  strides[axis] *= static_cast<ptrdiff_t>(step);
  p.set_output(0, strided_view(p, x, shape, strides));
}

constexpr Operator operators[] = {
    {.name = "fourlane.MoveAxis",
     .engine = Engine::lite,
     .inputs = "x:T",
     .outputs = "y:T",
     .types = types::all,
     .attributes = "from:int! to:int!",
     .infer = same_rank,
     .plan = plan_move_axis,
     .primitive = Primitive::copy,
     .traits = Trait::rearranges},
    {.name = "DepthToSpace",
     .engine = Engine::lite,
     .inputs = "x:T",
     .outputs = "y:T",
     .types = types::all,
     .attributes = "blocksize:int! mode:string",
     .infer = infer_depth_and_space,
     .plan = plan_depth_to_space,
     .primitive = Primitive::copy,
     .traits = Trait::rearranges},
    {.name = "SpaceToDepth",
     .engine = Engine::lite,
     .inputs = "x:T",
     .outputs = "y:T",
     .types = types::all,
     .attributes = "blocksize:int!",
     .infer = infer_depth_and_space,
     .plan = plan_space_to_depth,
     .primitive = Primitive::copy,
     .traits = Trait::rearranges},
    {.name = "CenterCropPad",
     .inputs = "x:T shape:index",
     .outputs = "y:T",
     .types = types::all,
     .attributes = "axes:ints",
     .infer = same_rank,
     .plan = plan_center_crop_pad,
     .primitive = Primitive::copy},
    {.name = "Trilu",
     .engine = Engine::lite,
     .inputs = "x:T k:index?",
     .outputs = "y:T",
     .types = types::all,
     .attributes = "upper:int",
     .infer = same_rank,
     .plan = plan_trilu},
    {.name = "com.microsoft.UnfoldTensor",
     .inputs = "x:T",
     .outputs = "y:T",
     .types = types::all,
     .attributes = "dim:int size:int! step:int",
     .infer = infer_unfold,
     .plan = plan_unfold,
     .primitive = Primitive::copy},
    {.name = "EyeLike",
     .inputs = "x:T",
     .outputs = "y:inferred",
     .types = types::all & ~types::string,
     .attributes = "dtype:int k:int",
     .infer = infer_eye,
     .plan = plan_eye},
};

}  // namespace

FOURLANE_FAMILY(rearrange_operators, operators)

}  // namespace fourlane
