#include "runtime/fold.h"

#include <algorithm>
#include <cstring>

namespace fourlane {
namespace {

struct OverBudget {};

// Plans and runs one node on constants.
class Evaluation final : public Planning {
 public:
  Evaluation(const Graph& graph, const kernels::KernelSet& kernels, const Node& node)
      : Planning(graph, kernels, own_allocator_, own_steps_) {
    node_ = &node;
    for (const ValueId id : node.inputs) {
      Operand& operand = inputs_.emplace_back();
      if (id == no_value) continue;
      const Tensor& constant = graph.constant(id);
      operand = constant_operand(constant);
      adopt(operand, constant.buffer());
      budget_ += uint64_t{operand.bytes()} * growth_allowed;
    }
  }

  // Returns false, having done nothing, for a node that would make a large tensor from little.
  bool run() {
    try {
      plan_node();
      catch_up();
    } catch (const OverBudget&) {
      return false;
    }
    return true;
  }

  Tensor result(size_t i, bool packed) const {
    const Operand& operand = outputs_[i];
    if (operand.storage != Operand::no_storage) {
      const std::shared_ptr<Buffer>& buffer = buffers_[operand.storage];
      if (packed || buffer->size() == operand.bytes()) return {operand.type, operand.shape, buffer};
    }
    return Tensor({operand.type, operand.shape, operand.known_data()});
  }

  const std::byte* contents(size_t i) override { return inputs_[i].known_data(); }
  const std::byte* observe(const Operand& operand) override {
    catch_up();
    return operand.known_data();
  }
  // A node with subgraphs is never evaluated.
  void inline_subgraph(size_t /*i*/) override { __builtin_unreachable(); }
  void repeat_subgraph() override { __builtin_unreachable(); }

 private:
  // Packing pads a single column to a whole panel, of up to this many.
  static constexpr uint64_t growth_allowed = 16;

  void catch_up() {
    run_constant_steps(own_steps_, kernels());
    own_steps_.clear();
    first_droppable_step_ = 0;
  }

  void adopt(Operand& operand, std::shared_ptr<Buffer> buffer) {
    operand.address = Address::of(buffer->data());
    operand.storage = static_cast<uint32_t>(buffers_.size());
    buffers_.push_back(std::move(buffer));
  }

  void allocate(Operand& operand, size_t bytes) override {
    if (bytes > budget_) throw OverBudget();
    adopt(operand, std::make_shared<Buffer>(bytes));
  }

  bool may_overwrite(size_t /*input*/) const override { return false; }

  BumpAllocator own_allocator_;
  std::vector<Step> own_steps_;
  std::vector<std::shared_ptr<Buffer>> buffers_;
  uint64_t budget_ = 1 << 20;
};

class Folder {
 public:
  Folder(Graph& graph, const kernels::KernelSet& kernels, QuantizedWeights quantized,
         SharedConstants* shared)
      : graph_(graph),
        kernels_(kernels),
        quantized_(quantized),
        shared_(shared),
        reads_(count_reads(graph)) {}

  void fold(Subgraph& subgraph, bool always_runs) {
    std::vector<Node> kept;
    for (Node& node : subgraph.nodes) {
      for (Subgraph& inner : node.subgraphs) fold(inner, false);
      if (try_to_fold(node, always_runs)) continue;
      if (quantized_ == QuantizedWeights::keep && node.op->has(Trait::checks_constants))
        check_again(node);
      kept.push_back(std::move(node));
    }
    subgraph.nodes = std::move(kept);
  }

 private:
  // The rewrites that follow rely on these checks.
  void check_again(Node node) {
    node.outputs.clear();
    try {
      Inference inference(graph_, node);
      node.op->infer(inference);
    } catch (const Error& error) {
      fail(error.code(), "{}: {}", node.origin.describe(), error.what());
    }
  }

  bool try_to_fold(const Node& node, bool always_runs) {
    const auto is_ready = [&](ValueId id) { return id == no_value || graph_.constant(id); };
    if (!can_run_ahead(node) || !std::all_of(node.inputs.begin(), node.inputs.end(), is_ready)) {
      return false;
    }
    if (quantized_ == QuantizedWeights::keep && node.is("DequantizeLinear")) {
      const Tensor& quantized = graph_.constant(node.inputs[0]);
      if (size_of(quantized.type()) <= 2 && quantized.shape().rank() > 0) return false;
    }
    // A constant would need a copy of the text for each element, however often it is repeated.
    const auto is_string = [&](ValueId id) {
      return id != no_value && has_strings(graph_.values[id]);
    };
    if (is_full_engine() && std::ranges::any_of(node.outputs, is_string)) return false;
    Evaluation evaluation(graph_, kernels_, node);
    try {
      if (!evaluation.run()) return false;
    } catch (const Error& error) {
      // A branch that is never taken may hold nodes that cannot run.
      if (always_runs || error.code() == ErrorCode::out_of_memory) throw;
      return false;
    }
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const ValueId id = node.outputs[i];
      if (id == no_value || reads_[id] == 0) continue;
      Value& value = graph_.values[id];
      value.constant = evaluation.result(i, value.packed);
      if (is_full_engine() && shared_ != nullptr) shared_->share(value.constant);
      value.rank = static_cast<int>(value.constant.shape().rank());
    }
    for (const ValueId id : node.inputs) {
      if (id != no_value && --reads_[id] == 0) graph_.values[id].constant = Tensor();
    }
    return true;
  }

  Graph& graph_;
  const kernels::KernelSet& kernels_;
  const QuantizedWeights quantized_;
  SharedConstants* const shared_;
  std::vector<uint32_t> reads_;
};

}  // namespace

void SharedConstants::share(Tensor& constant) {
  constexpr size_t least_bytes = 4096;
  const size_t size = constant.buffer()->size();
  if (size < least_bytes) return;
#ifndef __EMSCRIPTEN__
  // In wasm only one thread compiles models, and a lock would link printf() and strerror(): 6 KB.
  const std::scoped_lock lock(mutex_);
#endif
  std::weak_ptr<Buffer>* vacant = nullptr;
  for (std::weak_ptr<Buffer>& entry : buffers_) {
    const std::shared_ptr<Buffer> buffer = entry.lock();
    if (!buffer) {
      vacant = &entry;
    } else if (buffer->size() == size && std::memcmp(buffer->data(), constant.data(), size) == 0) {
      constant = Tensor(constant.type(), constant.shape(), buffer);
      return;
    }
  }
  (vacant != nullptr ? *vacant : buffers_.emplace_back()) = constant.buffer();
}

void fold_constants(Graph& graph, const kernels::KernelSet& kernels, QuantizedWeights quantized,
                    SharedConstants* shared) {
  Folder(graph, kernels, quantized, shared).fold(graph.body, true);
}

}  // namespace fourlane
