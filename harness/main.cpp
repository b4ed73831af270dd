#include <CLI/CLI.hpp>
#include <iostream>

#include "commands.h"
#include "describe.h"
#include "fourlane.h"

namespace {

int run_command(int argc, char** argv) {
  CLI::App app("Runs, checks and times Fourlane's native engine.");
  app.require_subcommand(1)->fallthrough();
  harness::Names sets = fourlane::instruction_sets();
  app.add_option("--isa", sets, "An instruction set to use; the default is each that runs here")
      ->allow_extra_args(false)
      ->check(CLI::IsMember(sets));

  harness::RunOptions run_options;
  CLI::App* run = app.add_subcommand("run", "Run a model, and show its outputs and its time");
  run->add_option("model", run_options.model, "An ONNX file")->required()->check(CLI::ExistingFile);
  run->add_option("inputs", run_options.inputs,
                  "TensorProto (.pb) files; other inputs get random floats, or ones")
      ->check(CLI::ExistingFile);
  run->add_option("--dim", run_options.dimensions, "A free size, as name=size; the default is 1")
      ->allow_extra_args(false);

  run->add_option("--threads", run_options.threads, "The default, 0, chooses for the machine");
  run->add_option("--runs", run_options.runs, "How many to time; the default is 3")
      ->check(CLI::PositiveNumber);

  harness::TestOptions test_options;
  CLI::App* test = app.add_subcommand("test", "Compare with folders in the ONNX test layout");
  test->add_option("folders", test_options.folders, "Each a case, or a folder of cases")
      ->required()
      ->check(CLI::ExistingDirectory);
  test->add_option("--rtol", test_options.relative, "The default is that of data.json, or 1e-3");
  test->add_option("--atol", test_options.absolute, "The default is that of data.json, or 1e-7");

  harness::TimeOptions time_options;
  CLI::App* time = app.add_subcommand("time", "Time the kernels");
  time->add_option("filter", time_options.filter, "A regular expression for their names");
  time->add_option("--seconds", time_options.seconds, "For each")->check(CLI::PositiveNumber);

  CLI11_PARSE(app, argc, argv);
  if (*run) return harness::run_model(run_options, sets) ? 0 : 1;
  if (*test) return harness::test_folders(test_options, sets) ? 0 : 1;
  return harness::time_kernels(time_options, sets) ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return run_command(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "fourlane-harness: " << harness::describe(error) << '\n';
    return 1;
  }
}
