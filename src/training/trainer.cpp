#include <algorithm>
#include <cmath>
#include <utility>

#include "api/graph_state.h"
#include "autodiff/gradients.h"
#include "base/bytes_in_memory.h"
#include "passes/passes.h"
#include "training/frozen_matrices.h"
#include "training/lora_file.h"
#include "training/loss_in_pieces.h"
#include "training/optimizer.h"
#include "training/recompute.h"

namespace fourlane {
namespace {

void check_loss(const Value& loss, const DeclaredShape& shape) {
  if (loss.type != DataType::float32 || loss.container != Container::none)
    fail(ErrorCode::bad_type, "the loss must be a tensor of float32, but is {} of {}",
         name_of(loss.container), loss.type);
  if (shape && std::any_of(shape->begin(), shape->end(),
                           [](const Dimension& axis) { return axis.size.value_or(1) != 1; }))
    fail(ErrorCode::bad_shape, "the loss must be one number, but has shape [{}]", describe(*shape));
}

// Turns dropout on, and seeds all noise, so that a step depends on its number alone.
void prepare_for_steps(Graph& graph, Subgraph& subgraph, float& next_seed) {
  for (Node& node : subgraph.nodes) {
    if (node.is("ai.fourlane.Dropout")) node.op = graph.use_operator("fourlane.ActiveDropout");
    if (node.is("fourlane.Random") && node.attributes.find("seed") == nullptr)
      node.attributes.set_real("seed", next_seed--);
    for (Subgraph& inner : node.subgraphs) prepare_for_steps(graph, inner, next_seed);
  }
}

}  // namespace

struct Trainer::State {
  std::shared_ptr<const GraphBuilder::State> source;
  ModelOptions options;
  TrainedWeights trained;
  // The value in the graph of each of the trained weights.
  ValueIds ids = {};
  Model model{nullptr};

  // How far a step of several batches has come.
  struct Progress {
    size_t count = 0;
    size_t batches = 0;
    double losses = 0;
  } progress = {};

  // How a graph gets the trained weights: as inputs that every run reads anew, as constants that
  // are copies, or as constants that share their memory, for a graph that is used at once.
  enum class Weights : uint8_t { live, copied, shared };

  Graph with_weights(Graph graph, Weights how) const {
    for (size_t i = 0; i < ids.size(); ++i) {
      Tensor& constant = graph.values[ids[i]].constant;
      if (!constant) continue;
      const Tensor& weights = trained.weights()[i].tensor;
      constant = how == Weights::live     ? Tensor()
                 : how == Weights::copied ? Tensor(weights.view())
                                          : weights;
      if (how == Weights::live)
        graph.inputs.push_back({{{}, DataType::float32}, ids[i], weights, true});
    }
    return graph;
  }

  std::vector<autodiff::Seed> split_losses(Graph& graph, const ValueIds& xs) const {
    if (!options.optimize) return {};
    return take_losses_in_pieces(graph, source->shapes, xs);
  }

  std::shared_ptr<Program> compiled(Graph graph, Weights how) const {
    graph = with_weights(std::move(graph), how);
    read_matrices_in_place(graph, options, /*is_for_inference=*/how == Weights::copied);
    return source->compiled(std::move(graph), options);
  }

  Model build(Graph graph, Weights how) const { return Model(compiled(std::move(graph), how)); }

  std::vector<const NamedValue*> chosen(const std::vector<GraphBuilder::Value>& given) const {
    std::vector<const NamedValue*> found;
    for (const NamedValue& named : source->unfrozen()) {
      if (given.empty() && named.is_parameter) found.push_back(&named);
    }
    for (const GraphBuilder::Value value : given) {
      const ValueId id = source->id_of(value);
      const auto named = std::find_if(source->names.begin(), source->names.end(),
                                      [&](const NamedValue& each) { return each.value == id; });
      if (named == source->names.end())
        fail(ErrorCode::bad_input, "only a parameter, or a constant of the model, can train");
      const Tensor& constant = source->graph.constant(id);
      if (!constant)
        fail(ErrorCode::bad_input, "{} cannot train, since it is no constant", Quoted{named->name});
      if (constant.type() != DataType::float32)
        fail(ErrorCode::bad_type, "{} must be float32 to train, but is {}", Quoted{named->name},
             constant.type());
      if (std::count(found.begin(), found.end(), &*named) == 0) found.push_back(&*named);
    }
    return found;
  }
};

Trainer::Trainer(const GraphBuilder& graph, GraphBuilder::Value loss, const TrainerOptions& options)
    : state_(
          new State{graph.state_, options.model, {options.optimizer, options.max_gradient_norm}}) {
  const GraphBuilder::State& source = *state_->source;
  const ValueId y = source.id_of(loss);
  check_loss(source.graph.values[y], source.shapes[y]);
  const std::vector<const NamedValue*> candidates = state_->chosen(options.parameters);
  ValueIds xs;
  for (const NamedValue* named : candidates) xs.push_back(named->value);

  Graph step = source.graph;
  step.body.outputs = {y};
  remove_dead_nodes(step);
  const ValueIds gradients =
      autodiff::differentiate(step, source.shapes, y, no_value, xs, state_->split_losses(step, xs));
  step.outputs = {{"loss", DataType::float32, source.shapes[y]}};
  for (size_t i = 0; i < xs.size(); ++i) {
    const std::string& name = candidates[i]->name;
    if (gradients[i] == no_value) {
      // lora() cannot know which products the loss will depend on.
      if (options.parameters.empty() || source.is_adapter(*candidates[i])) continue;
      fail(ErrorCode::bad_input, "{} cannot train, since the loss has no gradient for it",
           Quoted{name});
    }
    state_->trained.add(name, step.constant(xs[i]));
    state_->ids.push_back(xs[i]);
    step.body.outputs.push_back(gradients[i]);
    step.outputs.push_back({"gradient of " + name, DataType::float32, source.shapes[xs[i]]});
  }
  if (state_->ids.empty()) fail(ErrorCode::bad_input, "the loss has no gradient for any parameter");
  remove_dead_nodes(step);
  // The seeds count down from here, so they are unlikely to meet a model's own.
  float first_seed = -1.5f;
  prepare_for_steps(step, step.body, first_seed);
  trim(step);
  const std::shared_ptr<Program> program = state_->compiled(std::move(step), State::Weights::live);
  recompute_activations(program->graph);
  state_->model = Model(program);
}

Trainer::Trainer(Trainer&&) noexcept = default;
Trainer& Trainer::operator=(Trainer&&) noexcept = default;
Trainer::~Trainer() = default;

const Model& Trainer::model() const { return state_->model; }

float Trainer::step(Session& batch) { return step(batch, 0, 1); }

float Trainer::step(Session& batch, size_t index, size_t count) {
  State::Progress& progress = state_->progress;
  if (index >= count || (index > 0 && (index != progress.batches || count != progress.count)))
    fail(ErrorCode::bad_input, "batch {} of {} is not the next one of a step", index, count);
  // Noise depends on the number of the run, so each batch gets one far from those of all steps.
  constexpr uint64_t golden_ratio = 0x9e3779b97f4a7c15;
  if (index == 0) progress = {.count = count};
  if (index == 0 && count > 1) state_->trained.clear_sums();
  batch.run_as_step(model(), steps() + index * golden_ratio);
  const TensorView result = batch.output(0);
  if (result.shape.elements() != 1)
    fail(ErrorCode::bad_shape, "the loss must be one number, but has shape {}", result.shape);
  const float loss = *static_cast<const float*>(result.data);
  if (!std::isfinite(loss)) {
    fail(ErrorCode::not_finite, "the loss is {}. The step was not taken",
         std::isnan(loss) ? "NaN" : "infinite");
  }
  const Program& program = *model().program_;
  const double losses = std::exchange(progress, {}).losses + loss;
  state_->trained.take_gradients({*program.kernels, nullptr, 0, program.pool}, batch, index, count);
  progress = {count, index + 1, losses};
  return index == 0 ? loss : static_cast<float>(losses / static_cast<double>(index + 1));
}

uint64_t Trainer::steps() const { return state_->trained.steps(); }

double Trainer::learning_rate() const { return state_->trained.learning_rate(); }

void Trainer::set_learning_rate(double rate) { state_->trained.set_learning_rate(rate); }

std::span<const NamedTensor> Trainer::weights() const { return state_->trained.weights(); }

Model Trainer::follow(const Outputs& outputs) const {
  Graph graph = state_->source->extract(outputs);
  state_->split_losses(graph, {});
  return state_->build(std::move(graph), State::Weights::live);
}

Model Trainer::build(const Outputs& outputs) const {
  return state_->build(state_->source->extract(outputs), State::Weights::copied);
}

void Trainer::to_onnx(const Outputs& outputs, const ByteSink& sink) const {
  state_->source->write(
      state_->with_weights(state_->source->extract(outputs), State::Weights::shared), sink);
}

void Trainer::save(const ByteSink& sink) const { state_->trained.save(sink); }

void Trainer::save_adapter(const ByteSink& sink) const {
  const GraphBuilder::State& source = *state_->source;
  const ValueIds& ids = state_->ids;
  std::vector<NamedTensor> factors;
  bool trains_any = false;
  for (size_t i = source.adapters.first; i < source.adapters.end; ++i) {
    const NamedValue& named = source.names[i];
    const auto at = static_cast<size_t>(std::ranges::find(ids, named.value) - ids.begin());
    trains_any |= at < ids.size();
    factors.push_back(
        {named.name, at < ids.size() ? weights()[at].tensor : source.graph.constant(named.value)});
  }
  if (!trains_any) fail(ErrorCode::bad_input, "the trainer trains no adapter of lora");
  lora::write_adapter(factors, {source.adapters.alpha, source.adapters.modules_alike}, sink);
}

void Trainer::restore(ByteSource& checkpoint) {
  state_->trained.restore(checkpoint);
  state_->progress = {};
}

void Trainer::restore(std::span<const std::byte> checkpoint) {
  BytesInMemory source(checkpoint);
  restore(source);
}

}  // namespace fourlane
