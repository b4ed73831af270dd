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
Result create_trainer(uintptr_t graph, size_t loss, size_t parameter_count, JsValue settings) {
  return guarded([&] {
    const auto& source = at<Graph>(graph);
    const auto read = [&](const char* name, double fallback) {
      const JsValue given = settings[name];
      return given.is_undefined() ? fallback : given.number();
    };
    TrainerOptions options{.parameters = posted_values(*source.values, parameter_count),
                           .model = model_options()};
    options.max_gradient_norm = read("maxGradientNorm", options.max_gradient_norm);
    Optimizer& o = options.optimizer;
    o = {static_cast<Optimizer::Kind>(settings["kind"].whole_number()),
         read("learningRate", o.learning_rate),
         read("momentum", o.momentum),
         read("beta1", o.beta1),
         read("beta2", o.beta2),
         read("epsilon", o.epsilon)};
    if (!settings["weightDecay"].is_undefined()) o.weight_decay = read("weightDecay", 0);
    return address_of(
        new Training{{source.builder, (*source.values)[loss], options}, source.values});
  });
}

Trainer& trainer_at(uintptr_t address) { return at<Training>(address).trainer; }

void free_trainer(uintptr_t trainer) { delete &at<Training>(trainer); }

// Without names, that of a step.
Result trainer_model(uintptr_t trainer, JsValue names, bool follows) {
  return guarded([&] {
    const Trainer& source = trainer_at(trainer);
    if (names.is_null()) return address_of(new Model(source.model()));
    const Trainer::Outputs outputs = posted_outputs(*at<Training>(trainer).values, names);
    return address_of(new Model(follows ? source.follow(outputs) : source.build(outputs)));
  });
}

// A step and each evaluation then take turns with one piece of memory. Since that is allocated
// after the plan, a longer batch finds it at the heap's end, and leaves no hole.
void release_outputs(uintptr_t session) { at<Session>(session).release_outputs(); }

// Returns the address of the loss.
Result take_step(uintptr_t trainer, uintptr_t session, size_t index, size_t count) {
  return guarded([&] {
    float& loss = at<Training>(trainer).loss;
    loss = trainer_at(trainer).step(at<Session>(session), index, count);
    release_outputs(session);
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
Result list_weights(uintptr_t trainer, JsValue list) {
  return guarded([&] {
    for (const auto& [name, tensor] : trainer_at(trainer).weights()) {
      JsValue entry =
          to_js(Port{name, tensor.type(),
                     std::vector<Dimension>(tensor.shape().begin(), tensor.shape().end())});
      entry.set("address", address_of(tensor.data()));
      list.push(entry);
    }
    return succeeded;
  });
}

// Without names, a checkpoint.
Result write_trained(uintptr_t trainer, JsValue names, JsValue pieces) {
  return guarded([&] {
    if (names.is_null()) {
      trainer_at(trainer).save(sink_to(pieces));
    } else {
      trainer_at(trainer).to_onnx(posted_outputs(*at<Training>(trainer).values, names),
                                  sink_to(pieces));
    }
    return succeeded;
  });
}

Result write_adapter(uintptr_t trainer, JsValue pieces) {
  return guarded([&] {
    trainer_at(trainer).save_adapter(sink_to(pieces));
    return succeeded;
  });
}

Result restore_trainer(uintptr_t trainer, JsValue files) {
  return guarded([&] {
    JavaScriptSource checkpoint(files);
    trainer_at(trainer).restore(checkpoint);
    return succeeded;
  });
}

[[gnu::constructor]] void export_functions() {
  export_function("createTrainer", create_trainer);
  export_function("freeTrainer", free_trainer);
  export_function("trainerModel", trainer_model);
  export_function("takeStep", take_step);
  export_function("releaseOutputs", release_outputs);
  export_function("trainerSteps", trainer_steps);
  export_function("learningRate", learning_rate);
  export_function("setLearningRate", set_learning_rate);
  export_function("listWeights", list_weights);
  export_function("writeTrained", write_trained);
  export_function("writeAdapter", write_adapter);
  export_function("restoreTrainer", restore_trainer);
}

}  // namespace

}  // namespace fourlane::wasm
