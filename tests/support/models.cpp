#include "tests/support/models.h"

#include <cstdlib>
#include <fstream>

#include "tests/support/split_session.h"

namespace fourlane::test {
namespace {

template <class AnySession>
std::string outputs_of(const AnySession& session) {
  std::string text;
  for (size_t i = 0; i < session.output_count(); ++i) {
    text.append(i == 0 ? "" : " ").append(to_text(session.output(i)));
  }
  return text;
}

Session after_run(const OnnxFile& file, const ModelOptions& options) {
  Session session(load_bytes(file.bytes, options));
  for (size_t i = 0; i < file.feeds.size(); ++i) session.set_input(i, file.feeds[i].view());
  session.run();
  return session;
}

// Calls check(session) after a run in which a second device has taken all that it can.
void after_split_run(const OnnxFile& file, bool optimize,
                     const std::function<void(const SplitSession&)>& check) {
  INFO("with a second device");
  TestDevice device(all_primitives());
  SplitSession session(file.bytes, device, {"", optimize});
  session.feed(file.feeds);
  session.run();
  check(session);
}

void for_each_form(std::string_view model,
                   const std::function<void(const OnnxFile&, bool optimize)>& check) {
  INFO(model);
  for (const Literals literals : {Literals::constants, Literals::first_is_input, Literals::inputs,
                                  Literals::inputs_of_any_rank}) {
    const OnnxFile file = write_onnx(model, literals);
    for (const bool optimize : {false, true}) {
      INFO("literals ", literals, ", optimize ", optimize);
      check(file, optimize);
    }
  }
}

}  // namespace

Model load_bytes(std::string_view onnx, const ModelOptions& options) {
  // `npm run fuzz` starts from the models of these tests.
  if (const char* const folder = std::getenv("FOURLANE_KEEP_MODELS")) {
    std::ofstream(folder + ("/" + std::to_string(std::hash<std::string_view>()(onnx))),
                  std::ios::binary)
        << onnx;
  }
  return Model::load(std::as_bytes(std::span(onnx)), options);
}

Model load_text(std::string_view model, const ModelOptions& options) {
  return load_bytes(write_onnx(model).bytes, options);
}

std::string error_of(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    return std::string(name_of(error.code())) + ": " + error.what();
  }
  return "no error";
}

std::string run(Session& session, std::string_view feeds) {
  const std::string error = error_of([&] {
    size_t i = 0;
    for (const std::string& feed : split(feeds, " ")) {
      session.set_input(i++, parse_tensor(feed).view());
    }
    session.run();
  });
  return error == "no error" ? outputs_of(session) : error;
}

std::string outputs_at(Precision precision, std::string_view model) {
  return outputs_of(after_run(write_onnx(model), {.precision = precision}));
}

void check_gives(std::string_view model, std::string_view outputs) {
  for_each_form(model, [&](const OnnxFile& file, bool optimize) {
    std::string found;
    const std::string error =
        error_of([&] { found = outputs_of(after_run(file, {"", optimize})); });
    CHECK_EQ(found.empty() ? error : found, outputs);
    after_split_run(file, optimize,
                    [&](const auto& split) { CHECK_EQ(outputs_of(split), outputs); });
  });
}

void check_fails(std::string_view model, std::string_view parts) {
  for_each_form(model, [&](const OnnxFile& file, bool optimize) {
    check_mentions(error_of([&] { after_run(file, {"", optimize}); }), parts);
  });
}

void check_close(std::string_view model, const Shape& shape, const Doubles& expected,
                 Tolerance tolerance, size_t output) {
  for_each_form(model, [&](const OnnxFile& file, bool optimize) {
    const auto check = [&](const auto& session) {
      const TensorView y = session.output(output);
      REQUIRE(y.type == DataType::float32);
      CHECK(y.shape == shape);
      CHECK_CLOSE({static_cast<const float*>(y.data), y.shape.elements()}, expected, tolerance);
    };
    for (const std::string& set : instruction_sets()) {
      CAPTURE(set);
      check(after_run(file, {set, optimize}));
    }
    after_split_run(file, optimize, check);
  });
}

void check_mentions(std::string_view text, std::string_view parts) {
  INFO(text, "\n          should mention ", parts);
  size_t at = 0;
  for (std::string_view rest = parts; !rest.empty() && at != text.npos;) {
    const std::string_view part = rest.substr(0, rest.find("..."));
    at = text.find(part, at);
    rest.remove_prefix(std::min(rest.size(), part.size() + 3));
  }
  CHECK(at != text.npos);
}

}  // namespace fourlane::test
