// Runs models, written as in onnx_writer.h, through the public API.
#pragma once

#include <functional>
#include <ostream>

#include "fourlane.h"
#include "tests/support/numbers.h"
#include "tests/support/onnx_writer.h"
#include "tests/support/tensor_text.h"

namespace fourlane::test {

Model load_bytes(std::string_view onnx, const ModelOptions& options = {});
Model load_text(std::string_view model, const ModelOptions& options = {});

// The error that `work` throws, such as "badShape: ...", or else "no error".
std::string error_of(const std::function<void()>& work);

// Feeds the first inputs from `feeds` and runs. Returns the outputs, or the error as error_of()
// does. Tensors are text, with spaces between them.
std::string run(Session& session, std::string_view feeds = "");

// The outputs of one run on the feeds that the model's text gives, as run() has them.
std::string outputs_at(Precision precision, std::string_view model);

// Each of these three tries the model with and without rewrites, and with every kind of Literals.
// Results are also checked with the nodes placed on a second device.

void check_gives(std::string_view model, std::string_view outputs);
// `parts` are pieces of the error, its code included, with "..." between them.
void check_fails(std::string_view model, std::string_view parts);
// Checks one float32 output, on every instruction set.
void check_close(std::string_view model, const Shape& shape, const Doubles& expected,
                 Tolerance tolerance, size_t output = 0);

// Checks that `text` has the `parts` of check_fails(), in order.
void check_mentions(std::string_view text, std::string_view parts);

}  // namespace fourlane::test
