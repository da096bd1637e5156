#include "harness/commands/arguments/case.h"

#include <fmt/format.h>

#include "harness/base/text.h"
#include "harness/commands/arguments/config.h"

namespace nightbench {
namespace {

// The value of each name in an option such as "a=1,b=2".
std::map<std::string, std::string> Assignments(const Arguments& arguments, const char* option) {
  std::map<std::string, std::string> values;
  const std::optional<std::string> text = arguments.Text(option);
  if (!text) return values;
  for (const std::string_view entry : Split(*text, ',')) {
    const size_t equals = entry.rfind('=');
    if (equals == entry.npos ||
        !values.emplace(Trim(entry.substr(0, equals)), entry.substr(equals + 1)).second) {
      throw UsageError(
          fmt::format("{} takes NAME=VALUE, once for each name, not '{}'", option, *text));
    }
  }
  return values;
}

IntegerRange ParseRange(const std::string& text) {
  const std::vector<std::string_view> ends = Split(text, ':');
  const auto least = ParseNumber<int>(ends.front());
  const auto most = ParseNumber<int>(ends.back());
  if (ends.size() > 2 || !least || !most)
    throw UsageError("--ranges takes LOW:HIGH or one whole number, not '" + text + "'");
  return {*least, *most};
}

}  // namespace

std::vector<Option> CaseOptions(std::initializer_list<Option> more) {
  std::vector<Option> options = more;
  options.insert(
      options.end(),
      {
          {"--name", "NAME", "What to call the model"},
          {"--backend", "BACKEND", "compiled (the default), eager, onednn, torch-eager, ..."},
          {"--precision", "fp32|amp", "fp32 by default"},
          {"--shape", "static|dynamic", "static by default"},
          {"--batch", "N", "The model's own by default"},
          {"--seq", "N", "The sequence length; the model's own by default"},
          {"--dims", "NAME=N,...", "The sizes of an ONNX model's symbolic dimensions", false,
           "--dim"},
          {"--ranges", "INPUT=LOW:HIGH,...", "The integers that an ONNX model's inputs hold", false,
           "--range"},
          {"--weights", "FILE", "A safetensors checkpoint, in place of seeded weights"},
          {"--inputs", "FILE", "Safetensors inputs, in place of seeded ones"},
          {"--cpus", "LIST", "As for numactl: 0-3,8 or +0-3 or !0 or all"},
          {"--node", "LIST", "The NUMA nodes for both CPUs and memory"},
          {"--smt", "avoid|use", "Whether to use a core's second hardware thread"},
          {"--cores", "KIND", "performance (the default), efficiency or any"},
          {"--strict", "", "Refuse to measure unless CPUs and memory are really bound"},
          {"--timeout", "SECONDS", "For one request to a worker (900)"},
          {"--budget", "SECONDS", "After which a comparison is inconclusive (900)"},
          {"--pair-time", "SECONDS", "Of timed calls in one pair of workers (1)"},
          {"--resolution", "PERCENT", "The smallest change in latency to catch (3)"},
          {"--calls", "N", "The least number of timed calls; p99 needs 1000"},
          kBuildConfigOption,
      });
  return options;
}

Request RequestFrom(const Arguments& arguments) {
  Request request;
  request.against = arguments.Text("--against");
  Task& task = request.task;
  task.timeout_s = arguments.Positive("--timeout").value_or(task.timeout_s);
  task.budget_s = arguments.Positive("--budget").value_or(task.budget_s);
  task.pair_s = arguments.Positive("--pair-time").value_or(task.pair_s);
  task.calls = arguments.Count("--calls", kMaxCalls).value_or(0);
  task.resolution = arguments.Positive("--resolution").value_or(task.resolution);
  if (!IsResolution(task.resolution))
    throw UsageError(fmt::format("--resolution: {}", kResolutionRange));

  Case& subject = task.subject;
  subject.model = arguments.Text("MODEL").value_or("");
  if (IsOnnxFile(subject.model)) subject.model = *arguments.ExistingFile("MODEL");
  subject.name = arguments.Text("--name").value_or("");
  subject.backend = arguments.Text("--backend").value_or(subject.backend);
  subject.precision = arguments.Choice("--precision", kPrecisions).value_or(subject.precision);
  subject.shape = arguments.Choice("--shape", kShapes).value_or(subject.shape);
  subject.batch = arguments.Count("--batch", kMaxSize);
  subject.seq = arguments.Count("--seq", kMaxSize);
  subject.weights = arguments.ExistingFile("--weights").value_or("");
  subject.inputs = arguments.ExistingFile("--inputs").value_or("");
  for (const auto& [name, size] : Assignments(arguments, "--dims"))
    subject.dims[name] = ParseCount("--dims", size, kMaxSize);
  for (const auto& [name, range] : Assignments(arguments, "--ranges"))
    subject.ranges[name] = ParseRange(range);

  PlacementRequest& placement = task.placement;
  placement.cpus = arguments.Text("--cpus").value_or("");
  placement.nodes = arguments.Text("--node").value_or("");
  placement.smt = Lowercase(arguments.Text("--smt").value_or(placement.smt));
  placement.cores = Lowercase(arguments.Text("--cores").value_or(placement.cores));
  placement.strict = arguments.Has("--strict");
  return request;
}

std::optional<int> ThreadsFrom(const Arguments& arguments) {
  if (Lowercase(arguments.Text("--threads").value_or("max")) == "max") return std::nullopt;
  return arguments.Count("--threads", kMaxThreads);
}

}  // namespace nightbench
