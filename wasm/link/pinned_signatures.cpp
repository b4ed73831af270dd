// Where the link sees every caller of a function, it changes the function to take the fields that
// it reads in place of their object. Each caller then loads those fields, which for the functions
// below would add over 5 KB to the download. This file is left out of link-time optimization, so a
// function that it names keeps its signature. The list itself is dropped as unused.
//
// A function belongs here if it has dozens of callers. One that takes a std::string_view does not,
// since that is cheaper to pass once it has been changed.
#include <tuple>

#include "onnx/lower/formula.h"
#include "ops/common/loop_nest.h"
#include "ops/common/wide.h"
#include "passes/rewriter.h"

namespace fourlane::wasm {

using onnx::Translation;
using FindByLiteral = const Attribute* (Attributes::*)(const char*) const;

extern const std::tuple pinned_signatures{static_cast<FindByLiteral>(&Attributes::find),
                                          &Attributes::choice,
                                          &Attributes::integer,
                                          &Attributes::integers,
                                          &Attributes::real,
                                          &Builder::value,
                                          &Graph::constant,
                                          &Inference::constant,
                                          &Inference::constant_length,
                                          &Inference::input,
                                          &Inference::set_rank,
                                          &Inference::set_type,
                                          &Node::input,
                                          &Node::output,
                                          &Planning::axis,
                                          &Planning::input,
                                          &Planning::output_type,
                                          &Planning::set_output,
                                          &Planning::wants_output,
                                          &Rewriter::producer,
                                          &Rewriter::rank,
                                          &Rewriter::single_use_producer,
                                          &Rewriter::type,
                                          &Translation::integer,
                                          &Translation::rank,
                                          &Translation::real,
                                          &Translation::set_output,
                                          &Translation::type,
                                          &check_input_rank,
                                          &check_input_shape,
                                          &check_scalar,
                                          &onnx::required,
                                          &positive_attribute};

}  // namespace fourlane::wasm
