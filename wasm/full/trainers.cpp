// Training.
#include "graphs.h"

namespace fourlane::wasm {
namespace {

struct Training {
  Trainer trainer;
  std::shared_ptr<const Values> values;
  float loss = 0;
};

// The parameters are in the mailbox. `settings` is the TrainerSettings of web/wasm/exports.ts.
Result create_trainer(uintptr_t graph, size_t loss, size_t parameter_count, const val& settings) {
  return guarded([&] {
    const auto& source = at<Graph>(graph);
    const auto read = [&](const char* name, double fallback) {
      const val given = settings[name];
      return given.isUndefined() ? fallback : given.as<double>();
    };
    TrainerOptions options{.parameters = posted_values(*source.values, parameter_count),
                           .model = model_options()};
    options.max_gradient_norm = read("maxGradientNorm", options.max_gradient_norm);
    Optimizer& o = options.optimizer;
    o = {static_cast<Optimizer::Kind>(settings["kind"].as<size_t>()),
         read("learningRate", o.learning_rate),
         read("momentum", o.momentum),
         read("beta1", o.beta1),
         read("beta2", o.beta2),
         read("epsilon", o.epsilon)};
    if (!settings["weightDecay"].isUndefined()) o.weight_decay = read("weightDecay", 0);
    return address_of(
        new Training{{source.builder, (*source.values)[loss], options}, source.values});
  });
}

Trainer& trainer_at(uintptr_t address) { return at<Training>(address).trainer; }

void free_trainer(uintptr_t trainer) { delete &at<Training>(trainer); }

// Without names, that of a step.
Result trainer_model(uintptr_t trainer, const val& names, bool follows) {
  return guarded([&] {
    const Trainer& source = trainer_at(trainer);
    if (names.isNull()) return address_of(new Model(source.model()));
    const Trainer::Outputs outputs = posted_outputs(*at<Training>(trainer).values, names);
    return address_of(new Model(follows ? source.follow(outputs) : source.build(outputs)));
  });
}

// Returns the address of the loss.
Result take_step(uintptr_t trainer, uintptr_t session) {
  return guarded([&] {
    float& loss = at<Training>(trainer).loss;
    loss = trainer_at(trainer).step(at<Session>(session));
    return address_of(&loss);
  });
}

double trainer_steps(uintptr_t trainer) { return static_cast<double>(trainer_at(trainer).steps()); }

double learning_rate(uintptr_t trainer) { return trainer_at(trainer).learning_rate(); }

Result set_learning_rate(uintptr_t trainer, double rate) {
  return guarded([&] {
    trainer_at(trainer).set_learning_rate(rate);
    return succeeded;
  });
}

// Each is a port with an address, which lasts as long as the trainer.
Result list_weights(uintptr_t trainer, const val& list) {
  return guarded([&] {
    for (const auto& [name, tensor] : trainer_at(trainer).weights()) {
      val entry = to_js(Port{name, tensor.type(),
                             std::vector<Dimension>(tensor.shape().begin(), tensor.shape().end())});
      entry.set("address", address_of(tensor.data()));
      list.call<void>("push", entry);
    }
    return succeeded;
  });
}

// Without names, a checkpoint.
Result write_trained(uintptr_t trainer, const val& names, const val& pieces) {
  return guarded([&] {
    if (names.isNull()) {
      trainer_at(trainer).save(sink_to(pieces));
    } else {
      trainer_at(trainer).to_onnx(posted_outputs(*at<Training>(trainer).values, names),
                                  sink_to(pieces));
    }
    return succeeded;
  });
}

Result restore_trainer(uintptr_t trainer, const val& files) {
  return guarded([&] {
    JavaScriptSource checkpoint(files);
    trainer_at(trainer).restore(checkpoint);
    return succeeded;
  });
}

}  // namespace

EMSCRIPTEN_BINDINGS(trainers) {
  using emscripten::function;
  function("createTrainer", create_trainer);
  function("freeTrainer", free_trainer);
  function("trainerModel", trainer_model);
  function("takeStep", take_step);
  function("trainerSteps", trainer_steps);
  function("learningRate", learning_rate);
  function("setLearningRate", set_learning_rate);
  function("listWeights", list_weights);
  function("writeTrained", write_trained);
  function("restoreTrainer", restore_trainer);
}

}  // namespace fourlane::wasm
