// Fourlane's C++ API. Failures are thrown as fourlane::Error, after which everything still works.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/attribute.h"
#include "base/byte_source.h"
#include "base/error.h"
#include "base/port.h"
#include "base/tensor.h"

namespace fourlane {

// The instruction sets that this build has and this processor runs, fastest first.
std::vector<std::string> instruction_sets();

struct ModelOptions {
  // One of instruction_sets(). Empty means the fastest.
  std::string instruction_set;
  // Without this the graph runs as it is written, which serves to check the rewrites.
  bool optimize = true;
  // For a model whose weights lie in other files.
  ExternalData external_data = {};
  // For a run, the caller's included. 0 chooses for the machine. The results do not depend on it.
  size_t threads = 0;
};

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

// Reads a serialized TensorProto, such as a .pb file of the ONNX tests.
NamedTensor read_onnx_tensor(std::span<const std::byte> bytes);

// Where the time of a run goes.
struct Profile {
  // One operator of the optimized graph. Those that take no work, such as a reshape, are left out.
  struct Step {
    // The node of the model that it came from. Others may have been fused into it.
    std::string name;
    std::string op_type;
    // What runs for it.
    std::string kernel;
    // Of its first result, as it lies in memory.
    Shape shape;
    double milliseconds = 0;
  };

  std::vector<Step> steps;
  // The constants as they are packed, and the memory for the run's inputs and results.
  uint64_t weight_bytes = 0;
  uint64_t activation_bytes = 0;
};

struct Program;

// A loaded model. It never changes, so copies share it, and sessions on any thread may too.
class Model {
 public:
  static Model load(ByteSource& onnx, const ModelOptions& options = {});
  static Model load(std::span<const std::byte> onnx, const ModelOptions& options = {});

  std::span<const Port> inputs() const;
  std::span<const Port> outputs() const;
  // The graph as it runs, an operator to a line. It is for people, and its form may change.
  std::string describe() const;

 private:
  friend class GraphBuilder;
  friend class Session;
  explicit Model(std::shared_ptr<const Program> program) : program_(std::move(program)) {}

  std::shared_ptr<const Program> program_;
};

// An output that stays in the session, and is this input of the next run.
struct Carry {
  size_t output, input;
};

// The memory and the plans for running a model, on one thread at a time. Inputs and outputs are
// named by their positions in the model's lists.
class Session {
 public:
  // Computes the listed outputs, or all that are not carried, and skips what they do not need.
  //
  // A carried input starts as its default, or else as zeros: empty along an axis that grows, and
  // with the sizes that the other inputs have for its other names. Feeding it replaces its state,
  // and clear_input() starts it anew. A run that fails leaves every state as it was. A key-value
  // cache grows in place.
  explicit Session(const Model& model, std::span<const size_t> outputs = {},
                   std::span<const Carry> carried = {});
  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  // Sets the shape of an input, and returns the session's memory for its elements. That memory
  // keeps its place and its contents until the input is given another shape.
  void* input(size_t i, const Shape& shape);
  // Copies a tensor into an input.
  void set_input(size_t i, const TensorView& tensor);
  // Makes an input unfed again, so that its default applies.
  void clear_input(size_t i);

  void run();
  // Runs, and times each step. `clock` gives milliseconds.
  Profile profile(const std::function<double()>& clock);
  // Output `i` of those that this session computes. It is valid until the next run.
  TensorView output(size_t i) const;
  size_t output_count() const;
  // What a carried input holds for the next run. It is valid until the next call on the session.
  TensorView state(size_t input);

  // From now on the outputs are in memory that the caller may write to, and that moves only when
  // a shape changes. Returns whether output() describes them already: if their shapes depend
  // on the values of the inputs, that takes a run.
  bool pin_outputs();
  // Lets go of the model, but keeps the memory that input() and output() have handed out. The
  // session can then only be destroyed. Returns the bytes that it keeps.
  size_t retire();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Builds models from operators. A call whose types or shapes cannot fit throws, and adds nothing.
class GraphBuilder {
 public:
  // A tensor of one graph. The default stands for an optional input that is left out.
  struct Value {
    uint32_t graph = 0;
    uint32_t id = 0;
  };

  struct Output {
    std::string name;
    Value value;
  };

  GraphBuilder();
  GraphBuilder(GraphBuilder&&) noexcept;
  GraphBuilder& operator=(GraphBuilder&&) noexcept;
  ~GraphBuilder();

  // Without a shape, it takes any.
  Value input(const std::string& name, DataType type,
              const std::optional<std::vector<Dimension>>& shape = std::nullopt);
  // Copies the elements.
  Value constant(const TensorView& tensor);
  // Shares the elements, which must not change afterwards.
  Value constant(const Tensor& tensor);

  // Adds an ONNX operator in its latest form, or one of the domain "ai.fourlane.".
  Value op(std::string_view op_type, const std::vector<Value>& inputs,
           const std::vector<Attribute>& attributes = {});
  std::vector<Value> op(std::string_view op_type, const std::vector<Value>& inputs,
                        const std::vector<Attribute>& attributes, size_t output_count);

  // Its type, and what is known of its shape.
  Port describe(Value value) const;

  // The model has the inputs that these outputs need. The builder stays usable.
  Model build(const std::vector<Output>& outputs, const ModelOptions& options = {}) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace fourlane
