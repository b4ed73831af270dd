// A look at the graph that the rewrites leave.
#pragma once

#include "api/program.h"
#include "tests/support/models.h"

namespace fourlane::test {

// The graph as the importer leaves it, for a test that runs passes of its own choice.
Graph import_text(std::string_view model);

// Such as "Relu If{Neg}{Abs}".
std::string operators_of(const Subgraph& subgraph);

// Does what Model::load() does, but leaves the program open to view.
void compile_text(std::string_view model, Program& program, const ModelOptions& options = {});

// The first output of one run on the feeds that the model's text gives.
Tensor first_output(std::string_view model, const ModelOptions& options);

// Checks the operators that are left, as operators_of() lists them, and that on every instruction
// set the outputs are those of the graph as it was written.
void check_rewrite(std::string_view model, std::string_view operators);
// Only the second of those checks. It returns the operators.
std::string check_same_outputs(std::string_view model, Tolerance tolerance = {1e-5, 1e-5});

}  // namespace fourlane::test
