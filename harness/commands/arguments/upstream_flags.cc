#include "harness/commands/arguments/upstream_flags.h"

#include <fmt/format.h>

#include <filesystem>

#include "harness/base/csv.h"
#include "harness/base/files.h"
#include "harness/upstream/formats.h"

namespace nightbench {
namespace {

Scenario ScenarioFrom(const Arguments& arguments) {
  return arguments.Has("--accuracy") ? Scenario::kAccuracy : Scenario::kPerformance;
}

// What the file of --output holds, or should start with.
std::string OutputSoFar(const Arguments& arguments) {
  const std::string file = *arguments.Text("--output");
  std::string header = UpstreamHeader(ScenarioFrom(arguments));
  std::string text = std::filesystem::exists(file) ? ReadFile(file, kMaxCsvBytes) : "";
  if (text.empty()) return header;
  if (!text.starts_with(header)) {
    throw UsageError(fmt::format("--output adds a row, but {} has other columns", file));
  }
  return text.ends_with('\n') ? text : text + "\n";
}

}  // namespace

std::vector<Option> WithUpstreamFlags(std::vector<Option> options) {
  const std::map<std::string, std::string> aliases = {
      {"MODEL", "--only"}, {"--batch", "--batch-size,--batch_size"}, {"--threads", "-t"}};
  for (Option& option : options) {
    if (aliases.contains(option.name)) option.aliases = aliases.at(option.name);
  }
  options.insert(
      options.end(),
      {{"--float32", "", "--precision fp32"},
       {"--amp", "", "--precision amp"},
       {"--dynamic-shapes", "", "--shape dynamic"},
       {"--dynamic-batch-only", "", "Likewise"},
       {"--inductor", "", "--backend torch-inductor"},
       {"--repeat", "N", "Timed rounds in a pair, in place of --pair-time", false, "-n"},
       {"--output", "FILE", "Add the row to a CSV file in upstream's format"},
       {"--performance", "", "With the performance columns (the default)"},
       {"--accuracy", "", "With the accuracy columns"},
       {"--timing", "", "Print upstream's TIMING line of compile phases"},
       {"--inference", "", "Changes nothing: there is no other mode"},
       {"--device", "cpu", "Changes nothing: there is no other device", false, "-d,--devices"}});
  return options;
}

void ApplyUpstreamFlags(const Arguments& arguments, Case& subject) {
  std::map<std::string, std::string> set_by;
  const auto apply = [&](const char* flag, const char* option, std::string& field,
                         const char* value) {
    if (!arguments.Has(flag)) return;
    if (arguments.Has(option)) set_by[option] = option;
    if (set_by.contains(option) && field != value) {
      throw UsageError(fmt::format("{} contradicts {}", flag, set_by[option]));
    }
    set_by[option] = flag;
    field = value;
  };
  subject.backend = BackendFromUpstream(subject.backend);
  apply("--float32", "--precision", subject.precision, "fp32");
  apply("--amp", "--precision", subject.precision, "amp");
  apply("--dynamic-shapes", "--shape", subject.shape, "dynamic");
  apply("--dynamic-batch-only", "--shape", subject.shape, "dynamic");
  apply("--inductor", "--backend", subject.backend, "torch-inductor");
  arguments.Choice("--device", {"cpu"});
  if (arguments.Has("--accuracy") && arguments.Has("--performance")) {
    throw UsageError("--accuracy contradicts --performance");
  }
  if (arguments.Has("--output")) OutputSoFar(arguments);
}

void AppendOutput(const Arguments& arguments, const Row& row) {
  if (!arguments.Has("--output")) return;
  WriteFileAtomically(*arguments.Text("--output"),
                      OutputSoFar(arguments) + UpstreamLine(ScenarioFrom(arguments), row));
}

}  // namespace nightbench
