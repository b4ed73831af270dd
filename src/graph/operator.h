// The contract of an operator: one row, and the two functions that it names.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "graph/graph.h"

namespace fourlane {

class Planning;
struct Operand;

using TypeSet = uint32_t;

constexpr TypeSet only(DataType type) { return TypeSet{1} << static_cast<int>(type); }

namespace types {
inline constexpr TypeSet float32 = only(DataType::float32);
inline constexpr TypeSet halves = only(DataType::float16) | only(DataType::bfloat16);
inline constexpr TypeSet reals = float32 | only(DataType::float64);
inline constexpr TypeSet floats = reals | halves;
inline constexpr TypeSet boolean = only(DataType::boolean);
inline constexpr TypeSet indices = only(DataType::int32) | only(DataType::int64);
inline constexpr TypeSet bytes = only(DataType::int8) | only(DataType::uint8);
inline constexpr TypeSet nibbles = only(DataType::int4) | only(DataType::uint4);
inline constexpr TypeSet integers = indices | bytes | only(DataType::int16) |
                                    only(DataType::uint16) | only(DataType::uint32) |
                                    only(DataType::uint64);
inline constexpr TypeSet numbers = reals | integers;
inline constexpr TypeSet all = numbers | halves | boolean;
}  // namespace types

// What an operator's `infer` works with, when its node joins a graph.
class Inference {
 public:
  Inference(Graph& graph, const Node& node) : graph_(graph), node_(node) {}

  const Node& node() const { return node_; }
  const Attributes& attributes() const { return node_.attributes; }
  const Value& value(ValueId id) const { return graph_.values[id]; }
  const Value& input(size_t i) const { return value(node_.inputs[i]); }
  // Empty unless input `i` is a constant.
  const Tensor& constant(size_t i) const { return graph_.constant(node_.input(i)); }
  // The number of elements of input `i` if it is a constant, else -1.
  int constant_length(size_t i) const;

  // A negative rank is unknown, as is that of an output that is not set.
  void set_rank(int rank, size_t output = 0);
  void set_type(DataType type, size_t output = 0, Container container = Container::none);

 private:
  Graph& graph_;
  const Node& node_;
};

// The usual values of Operator::infer.
void same_rank(Inference& inference);
void broadcast_rank(Inference& inference);

template <int Rank>
void fixed_rank(Inference& inference) {
  inference.set_rank(Rank);
}

// Throws `unsupported` for a type that is known, and is not among `accepted`.
void check_type(DataType type, TypeSet accepted);

// How an operator takes to channels-last data.
enum class Layout : uint8_t {
  fixed,        // It needs its axes in their own order.
  elementwise,  // Any order, the same for all inputs.
  axes,         // Any order: it keeps the rank, and names axes only through Planning::axis().
  spatial,      // It works channels-last, and would otherwise transpose for itself.
};

// How an elementwise operator on float32 joins a chain, which makes one pass over memory.
enum class Link : uint8_t {
  none,
  unary,   // Any inputs after the first must be single constants.
  binary,  // With two inputs.
};

struct Operator {
  const char* name;

  // A letter for each input and each output. Lower case is optional, and "+" repeats the last.
  //   T  one type, from `types`    A  any type    B  bool     F  float32
  //   I  int32 or int64            L  int64       N  int32    O  an output type that `infer` sets
  //   S  a sequence of T           V  any tensor or container
  const char* inputs;
  const char* outputs;
  // Half floats that are not listed are computed in float32, between casts, if that is listed.
  // No input has 4 bits unless those types are listed.
  TypeSet types;

  // Such as "axis:i perm:I!": a name, a letter of Attribute::Kind, and "!" if it is required.
  const char* attributes;

  // Refuses what is not implemented, and sets what it knows of the outputs' ranks. May be null.
  void (*infer)(Inference&);
  // Checks the concrete shapes, gives each output its place, and emits the steps.
  void (*plan)(Planning&);

  Layout layout = Layout::fixed;
  // Tells apart the rows that share their functions.
  uint8_t variant = 0;

  // Lays weights out for the kernel. It runs once for a constant among `weight_inputs`, a mask.
  Operand (*pack)(Planning&, const Operand& weights) = nullptr;
  uint8_t weight_inputs = 0;

  Link link = Link::none;

  // Its results differ from run to run, so it is never computed ahead.
  bool is_random = false;

  // A mask of the inputs that it can read by time: see plan/cache_order.h.
  uint8_t cache_inputs = 0;

  // Its `infer` checks the sizes of constants, so it is called again when folding makes more.
  bool checks_constants = false;

  // How many of a spatial operator's first inputs are images.
  uint8_t images = 1;
};

constexpr Operator checking_constants(Operator op) {
  op.checks_constants = true;
  return op;
}

constexpr Operator with_caches(uint8_t inputs, Operator op) {
  op.cache_inputs = inputs;
  return op;
}

// Whether the node may be computed once, before any run, if its inputs are known by then.
inline bool can_run_ahead(const Node& node) { return node.blocks.empty() && !node.op->is_random; }

template <class Enum>
constexpr uint8_t variant_of(Enum value) {
  return static_cast<uint8_t>(value);
}

class Registry {
 public:
  // Operators that only the engine itself makes have names that start with this.
  static constexpr std::string_view internal_prefix = "fourlane.";

  void add(std::span<const Operator> family);
  // Null if there is none.
  const Operator* find(std::string_view name) const;
  const std::vector<const Operator*>& all() const { return operators_; }

 private:
  std::vector<const Operator*> operators_;
};

}  // namespace fourlane
