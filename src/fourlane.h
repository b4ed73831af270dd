// Fourlane's C++ API. Failures are thrown as fourlane::Error, after which everything still works.
#pragma once

#include <limits>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/attribute.h"
#include "base/byte_source.h"
#include "base/error.h"
#include "base/outline.h"
#include "base/port.h"
#include "base/tensor.h"

namespace fourlane {

// The instruction sets that this build has and this processor runs, fastest first.
std::vector<std::string> instruction_sets();

// How far the arithmetic may depart from the model as it is written.
enum class Precision : uint8_t {
  // No Winograd convolution, no regrouping, and half floats are rounded after every operator.
  exact,
  // Half floats are carried as float32, and operators are fused.
  standard,
  // May also give up accuracy for speed: products by weights in blocks round their other factor to
  // 8 bits.
  fast,
};

struct ModelOptions {
  // One of instruction_sets(). Empty means the fastest.
  std::string instruction_set;
  // Without this the graph runs as it is written, which serves to check the rewrites.
  bool optimize = true;
  // For a model whose weights lie in other files.
  ExternalData external_data = {};
  // For a run, the caller's included. 0 chooses for the machine. The results do not depend on it.
  size_t threads = 0;
  // For all loops of one run together. One more is `limit`.
  uint64_t max_loop_iterations = 100'000'000;
  Precision precision = Precision::standard;
  // Outputs of which only the last position is wanted, such as the logits of a language model.
  // Their second-to-last axis has size 1, and what leads only to the other positions is not
  // computed.
  std::vector<std::string> last_position = {};
  // For Model::load: a file from Trainer::save_adapter or from PEFT, to run the model with. One
  // that does not fit is `badCheckpoint`.
  std::optional<std::span<const std::byte>> adapter = {};
  // Takes the place of the adapter's own alpha. PEFT's files have none.
  std::optional<double> adapter_alpha = {};
};

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

// Reads a serialized TensorProto, such as a .pb file of the ONNX tests.
NamedTensor read_onnx_tensor(std::span<const std::byte> bytes);

// Gives each element of an int4 or uint4 tensor a byte, as an input takes it. Any other tensor is
// returned as it is.
Tensor unpacked(const Tensor& tensor);

// Reads no weights.
Outline read_outline(ByteSource& onnx);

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

// A loaded model. Unless it is a trainer's it never changes, so copies share it, and sessions on
// any thread may too.
class Model {
 public:
  static Model load(ByteSource& onnx, const ModelOptions& options = {});
  static Model load(std::span<const std::byte> onnx, const ModelOptions& options = {});

  std::span<const Port> inputs() const;
  std::span<const Port> outputs() const;
  // In the order of the file.
  std::span<const MetadataEntry> metadata() const;
  // The graph as it runs, an operator to a line. It is for people, and its form may change.
  std::string describe() const;

 private:
  friend class DeviceApi;
  friend class GraphBuilder;
  friend class Session;
  friend class Trainer;
  friend std::vector<std::string> full_operators(const Model& model);
  explicit Model(std::shared_ptr<const Program> program) : program_(std::move(program)) {}

  std::shared_ptr<const Program> program_;
};

// A state: an output that stays in the session, and is this input of the next run.
struct Carry {
  size_t output, input;
};

// A sequence, an optional or maps, as the tensors that it is made of. A map is two tensors of one
// axis: its keys, and then its values. A sequence of maps has such pairs, where the values may have
// a row for each of several maps with the same keys.
struct ContainerView {
  std::vector<TensorView> tensors;
  // False for an empty optional.
  bool has_value = true;
};

// The memory and the plans for running a model, on one thread at a time. Inputs and outputs are
// named by their positions in the model's lists.
class Session {
 public:
  // Computes the listed outputs, or all that are not states, and skips what they do not need.
  //
  // You need not feed a state on the first run: it starts as its default, or else as zeros. For a
  // cache of shape [batch, 3, past, 64], `past` starts at 0, and `batch` is taken from your other
  // inputs. Feeding a state replaces it, and clear_input() starts it anew. A run that fails leaves
  // every state as it was. A key-value cache grows in place.
  explicit Session(const Model& model, std::span<const size_t> outputs = {},
                   std::span<const Carry> states = {});
  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  // Sets the shape of an input, and returns the session's memory for its elements. That memory
  // keeps its place and its contents until the input is given another shape.
  void* input(size_t i, const Shape& shape);
  // Copies a tensor into an input. This is the way to feed strings, since it copies their text too.
  void set_input(size_t i, const TensorView& tensor);
  // Makes an input unfed again, so that its default applies.
  void clear_input(size_t i);

  void run();
  // Runs, and times each step. `clock` gives milliseconds.
  Profile profile(const std::function<double()>& clock);
  // Output `i` of those that this session computes. It is valid until the next run, and so is the
  // text of its strings.
  TensorView output(size_t i) const;
  size_t output_count() const;
  // What a state holds for the next run. It is valid until the next call on the session.
  TensorView state(size_t input);

  // These take the place of set_input(), output() and state() where the port is a container. An
  // optional that is not fed is empty, and a state that is a sequence or an optional starts empty.
  //
  // set_container() returns where it has put the elements of each tensor. If the data of a tensor
  // of numbers is null, write its elements there.
  std::vector<void*> set_container(size_t i, const ContainerView& given);
  ContainerView output_container(size_t i) const;
  ContainerView state_container(size_t input);

  // Frees the outputs, even pinned ones, the plans and every input that is no state, so those must
  // be fed again. Returns whether it still differs from a new session: by a state, or by the
  // numbers it has drawn.
  bool shrink();
  // Frees the outputs, unless they are pinned, and all intermediate results, for other sessions to
  // use until the next run. The inputs stay, and so do the plans, but for older ones that are
  // large.
  void release_outputs();

  // From now on the outputs are in memory that the caller may write to, and that moves only when
  // a shape changes. Returns whether output() describes them already: if their shapes depend
  // on the values of the inputs, that takes a run.
  bool pin_outputs();
  // Lets go of the model, but keeps the memory that input() and output() have handed out. The
  // session can then only be destroyed. Returns the bytes that it keeps.
  size_t retire();

 private:
  friend class DeviceApi;
  friend class Trainer;
  void run_as_step(const Model& model, uint64_t steps_before);

  struct State;
  std::unique_ptr<State> state_;
};

// How a parameter starts. A matrix counts as [inputs, outputs], and a tensor of more axes as a
// convolution's [outputs, inputs, kernel sizes...].
struct Initialization {
  // The first four are normal, with a variance of 1 / inputs, 2 / (inputs + outputs), 2 / inputs,
  // and the square of `deviation`.
  enum class Kind : uint8_t { lecun, glorot, he, normal, zeros, ones };

  Kind kind = Kind::lecun;
  // The default comes from the parameter's name.
  std::optional<uint64_t> seed = {};
  double deviation = 1;
};

// Which products get low-rank adapters, and how those start.
struct LoraOptions {
  // The default is 8.
  std::optional<size_t> rank = {};
  // An adapter's result is scaled by alpha / rank. The default is the rank, or the adapter's own.
  std::optional<double> alpha = {};
  // Each must match the name of some product's module, node or weights. Empty means all products.
  std::vector<std::string> targets = {};
  // By default, a target matches a whole name, or what follows a dot in it.
  std::function<bool(std::string_view target, std::string_view name)> matches = {};
  std::optional<uint64_t> seed = {};
  // A saved adapter to start from. It takes the place of `rank`, `targets` and `seed`.
  std::optional<std::span<const std::byte>> adapter = {};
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
  // Starts from what the outputs of a model need.
  explicit GraphBuilder(ByteSource& onnx, const ExternalData& external_data = {});
  explicit GraphBuilder(std::span<const std::byte> onnx, const ExternalData& external_data = {});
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

  // A float32 constant with a name, which a trainer changes its own copy of. It shares the
  // elements.
  Value parameter(const std::string& name, const Tensor& tensor);
  Value parameter(const std::string& name, const Shape& shape, const Initialization& how);

  // An input, a parameter, or any value of the model that the graph started from.
  Value value(std::string_view name) const;
  // In the order of their first use. A model's are its float32 initializers, but for scalars and
  // for settings such as batch statistics and scales.
  std::vector<std::string> parameters() const;

  // Adds low-rank adapters to the products with a constant matrix, and returns the A and the B of
  // each. They replace the parameters so far. Every value sees them, whenever it was taken.
  std::vector<Value> lora(const LoraOptions& options = {});

  // Adds an ONNX operator in its latest form, or one of the domain "ai.fourlane.".
  Value op(std::string_view op_type, const std::vector<Value>& inputs,
           const std::vector<Attribute>& attributes = {});
  // Errors call the node `name`, or else by its position.
  std::vector<Value> op(std::string_view op_type, const std::vector<Value>& inputs,
                        const std::vector<Attribute>& attributes, size_t output_count,
                        const std::string& name = {});

  // The gradient of `y` for each of `xs`, from `dy`, which has the shape of `y` and is ones by
  // default. It is zeros for one that `y` does not depend on. A node between them that has no rule
  // is `unsupported`.
  std::vector<Value> gradients(Value y, const std::vector<Value>& xs,
                               std::optional<Value> dy = std::nullopt);

  // Its type, and what is known of its shape.
  Port describe(Value value) const;

  // The model has the inputs that these outputs need. The builder stays usable.
  Model build(const std::vector<Output>& outputs, const ModelOptions& options = {}) const;
  // Writes that model as an ONNX file.
  void to_onnx(const std::vector<Output>& outputs, const ByteSink& sink) const;

 private:
  friend class Trainer;
  struct State;
  std::shared_ptr<State> state_;
};

// The rules are those of torch.optim's SGD, Adam and AdamW.
struct Optimizer {
  enum class Kind : uint8_t { sgd, adam, adamw };

  Kind kind = Kind::adam;
  double learning_rate = 1e-3;
  // For SGD.
  double momentum = 0;
  // For Adam and AdamW.
  double beta1 = 0.9, beta2 = 0.999, epsilon = 1e-8;
  // The default is 0.01 for AdamW, and otherwise 0.
  std::optional<double> weight_decay = {};
};

struct TrainerOptions {
  Optimizer optimizer = {};
  // Any float32 constants that have names. Empty means every parameter that has a gradient.
  std::vector<GraphBuilder::Value> parameters = {};
  // Gradients whose norm, all together, is above this are scaled down to it.
  double max_gradient_norm = std::numeric_limits<double>::infinity();
  ModelOptions model = {};
};

// Trains copies of a graph's parameters. It may outlive the graph, and sees what is added to that.
class Trainer {
 public:
  using Outputs = std::vector<GraphBuilder::Output>;

  // `loss` is one float32.
  Trainer(const GraphBuilder& graph, GraphBuilder::Value loss, const TrainerOptions& options = {});
  Trainer(Trainer&&) noexcept;
  Trainer& operator=(Trainer&&) noexcept;
  ~Trainer();

  // Gives the loss, and then each gradient. Feed a batch to a session of it.
  const Model& model() const;
  // Runs such a session, updates the weights, and returns the loss from before. If it throws, as it
  // does with `notFinite`, nothing has changed.
  float step(Session& batch);
  // Takes one step on `count` batches: call it for each `index` from 0 on. It adds up their
  // gradients, and the last call updates the weights from the mean. Returns the mean loss so far.
  // If it throws, nothing has changed, and index 0 always starts anew.
  float step(Session& batch, size_t index, size_t count);
  uint64_t steps() const;

  double learning_rate() const;
  void set_learning_rate(double rate);
  // Their elements change with each step.
  std::span<const NamedTensor> weights() const;

  // A model that reads the weights as they are at each run, and so must not run during a step.
  Model follow(const Outputs& outputs) const;
  // These two take the weights as they are now.
  Model build(const Outputs& outputs) const;
  void to_onnx(const Outputs& outputs, const ByteSink& sink) const;

  // A checkpoint is a safetensors file. One that does not fit is `badCheckpoint`, and changes
  // nothing.
  void save(const ByteSink& sink) const;
  void restore(ByteSource& checkpoint);
  void restore(std::span<const std::byte> checkpoint);
  // Writes the adapters of GraphBuilder::lora alone, as a safetensors file in PEFT's layout.
  void save_adapter(const ByteSink& sink) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace fourlane
