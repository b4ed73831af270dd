// A value crosses as its position in a list that is kept beside the builder.
#pragma once

#include "wasm/files.h"

namespace fourlane::wasm {

// The first stands for an input that is left out, so no position of a real value is 0.
using Values = std::vector<GraphBuilder::Value>;

struct Graph {
  GraphBuilder builder;
  // A trainer shares them, and may outlive the graph.
  std::shared_ptr<Values> values = std::make_shared<Values>(1);
  // Made by newTensor(), for the next constant, parameter or tensor attribute.
  Tensor tensor = {};

  Result add(GraphBuilder::Value value) const {
    values->push_back(value);
    return values->size() - 1;
  }
};

// Those whose positions are in the mailbox.
Values posted_values(const Values& all, size_t count);
// Likewise, with these names.
std::vector<GraphBuilder::Output> posted_outputs(const Values& all, const JsValue& names);

}  // namespace fourlane::wasm
