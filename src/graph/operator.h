// The contract of an operator: one row, and the two functions that it names.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "base/engines.h"
#include "graph/graph.h"
#include "graph/signature.h"
#include "graph/traits.h"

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
inline constexpr TypeSet narrow =
    (2 * only(DataType::unpacked_int4) - only(DataType::float8e4m3fn)) & ~nibbles;
inline constexpr TypeSet integers = indices | bytes | only(DataType::int16) |
                                    only(DataType::uint16) | only(DataType::uint32) |
                                    only(DataType::uint64);
inline constexpr TypeSet numbers = reals | integers;
inline constexpr TypeSet string = only(DataType::string);
inline constexpr TypeSet all = numbers | halves | boolean | narrow | string;
}  // namespace types

// What an operator's `infer` works with, when its node joins a graph.
class Inference {
 public:
  Inference(Graph& graph, const Node& node) : graph_(graph), node_(node) {}

  const Node& node() const { return node_; }
  const Attributes& attributes() const { return node_.attributes; }
  const Value& value(ValueId id) const { return graph_.values[id]; }
  const Value& input(size_t i) const;
  // Empty unless input `i` is a constant.
  const Tensor& constant(size_t i) const;
  // The number of elements of input `i` if it is a constant, else -1.
  int constant_length(size_t i) const;

  // A negative rank is unknown, as is that of an output that is not set.
  void set_rank(int rank, size_t output = 0);
  void set_type(DataType type, size_t output = 0, Container container = Container::none,
                DataType key_type = DataType::unknown);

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

// The kinds of work that a second device can take over. Each has a descriptor of the same name in
// plan/descriptors.h.
enum class Primitive : uint8_t {
  none,
  copy,
  elementwise,
  reduce,
  matmul,
  convolution,
  pooling,
  softmax,
  normalization,
  attention,
  gather,
  resize,
  block_matmul,
  pointwise,
  dynamic_quantization,
  integer_matmul,
  integer_convolution,
  quantized_softmax,
  rotary,
  loss,
};

// A row names its fields, in this order, and leaves out those that keep their defaults.
struct Operator {
  const char* name;
  // Only what many published models need belongs in lite, whose download has a limit.
  Engine engine = Engine::full;

  // Such as "x:T weights:T bias:T?": see graph/signature.h.
  Signature inputs;
  Signature outputs;
  // What T may be. Half floats that are not listed are computed in float32, between casts, if that
  // is listed. No input has 4 bits, or is a string, unless those types are listed.
  TypeSet types;
  // Such as "axis:int perm:ints!", where "!" marks one that is required. The kinds are ONNX's: int,
  // float and string, their plurals, tensor and graph.
  const char* attributes = "";

  // Called when the node joins a graph. It refuses what is not implemented, and sets what it knows
  // of the outputs' ranks. May be null.
  void (*infer)(Inference&) = nullptr;
  // Called for concrete shapes. It checks them, gives each output its place, and emits the steps.
  void (*plan)(Planning&);
  // For a row of lite: those of its `types` that only the full engine takes, and the function that
  // plans them there. Lite then links nothing that only this function calls.
  struct {
    TypeSet types = 0;
    void (*plan)(Planning&) = nullptr;
  } only_full = {};
  // Tells apart the rows that share their functions.
  uint8_t variant = 0;
  // What most of its work comes down to. With none, its nodes always run on the CPU.
  Primitive primitive = Primitive::none;

  Trait traits = Trait::none;
  Layout layout = Layout::fixed;
  // How many of a spatial operator's first inputs are images.
  uint8_t image_inputs = 1;
  // The operator that stands in for this one once other nodes are fused into it, if it is another.
  const char* fused_form = nullptr;
  // The operator that computes the same from quantized inputs, without floats between.
  const char* quantized_form = nullptr;

  // Lays weights out for the CPU's kernel. It runs once for each constant among `packed_inputs`.
  Operand (*pack)(Planning&, const Operand& weights) = nullptr;
  InputSet packed_inputs = {};
  // The inputs that it can read as a time-major cache: see plan/cache_order.h.
  InputSet cache_inputs = {};

  // Whether it has any of these traits.
  bool has(Trait any) const {
    return (static_cast<uint32_t>(traits) & static_cast<uint32_t>(any)) != 0;
  }
  // What the lite engine keeps of one of its rows.
  constexpr Operator in_lite() const {
    Operator kept = *this;
    kept.only_full.plan = nullptr;
    return kept;
  }
};

// Whether the node may be computed once, before any run, if its inputs are known by then.
inline bool can_run_ahead(const Node& node) {
  return node.subgraphs.empty() && !node.op->has(Trait::random);
}

template <class Enum>
constexpr uint8_t variant_of(Enum value) {
  return static_cast<uint8_t>(value);
}

class Registry {
 public:
  // Operators that only the engine itself makes have names that start with this.
  static constexpr std::string_view internal_prefix = "fourlane.";

  explicit Registry(Engine engine) : engine_(engine) {}

  Engine engine() const { return engine_; }
  void add(std::span<const Operator> family);
  // Null if this engine has none. For a node, call Graph::use_operator().
  const Operator* find(std::string_view name) const;
  const std::vector<const Operator*>& all() const { return operators_; }

 private:
  Engine engine_;
  std::vector<const Operator*> operators_;
};

}  // namespace fourlane
