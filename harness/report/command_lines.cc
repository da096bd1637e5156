#include "harness/report/command_lines.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "harness/base/installation.h"
#include "harness/base/text.h"
#include "harness/config/backends.h"
#include "harness/report/figures.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;
using Options = std::vector<std::pair<std::string, std::string>>;

const std::map<std::string, Backend>& BuiltIn() {
  static const std::map<std::string, Backend> kBuiltIn = BuiltInBackends();
  return kBuiltIn;
}

// Empty values are left out. Nothing that starts with a dash may be taken for an option.
std::string Line(const std::string& command, const std::string& subject, const Options& options) {
  std::vector<std::string> words = {"nightbench", command};
  if (!subject.starts_with('-')) words.push_back(subject);
  for (const auto& [option, value] : options) {
    if (value.starts_with('-')) {
      words.push_back(fmt::format("{}={}", option, value));
    } else if (!value.empty()) {
      words.insert(words.end(), {option, value});
    }
  }
  if (subject.starts_with('-')) words.insert(words.end(), {"--", subject});
  return ShellJoin(words);
}

// Empty where the default is right.
std::string AgainstArgument(const Task& task) {
  const auto backend = BuiltIn().find(task.subject.backend);
  if (backend != BuiltIn().end() && task.baseline == backend->second.baseline) return "";
  return task.baseline.empty() ? "none" : task.baseline;
}

Options OptionsOf(const Task& task) {
  const Case& of = task.subject;
  std::vector<std::string> dims, ranges;
  dims.reserve(of.dims.size());
  for (const auto& [name, size] : of.dims) dims.push_back(fmt::format("{}={}", name, size));
  ranges.reserve(of.ranges.size());
  for (const auto& [name, range] : of.ranges)
    ranges.push_back(fmt::format("{}={}", name, fmt::join(range, ":")));
  const PlacementRequest usual;
  return {{"--backend", of.backend},
          {"--precision", of.precision},
          {"--shape", of.shape},
          {"--threads", FormatCount(of.threads)},
          {"--batch", FormatCount(of.batch)},
          {"--seq", FormatCount(of.seq)},
          {"--dims", fmt::to_string(fmt::join(dims, ","))},
          {"--ranges", fmt::to_string(fmt::join(ranges, ","))},
          {"--weights", of.weights},
          {"--inputs", of.inputs},
          {"--smt", task.placement.smt == usual.smt ? "" : task.placement.smt},
          {"--cores", task.placement.cores == usual.cores ? "" : task.placement.cores},
          {"--timeout", task.timeout_s > Task().timeout_s ? fmt::to_string(task.timeout_s) : ""},
          {"--against", AgainstArgument(task)}};
}

std::vector<std::string> Usable(std::vector<std::string> lines) {
  std::erase(lines, "");
  if (const std::string path = PathLine(); !lines.empty() && !path.empty())
    lines.insert(lines.begin(), path);
  return lines;
}

}  // namespace

std::string ReproLine(const Finding& finding, const fs::path& results, const std::string& config) {
  const bool stored = !results.empty() && finding.id.starts_with('F');
  if (!stored || !(IsLoss(finding.kind) || finding.kind == Kind::kFailure)) return "";
  return Line("repro", finding.id, {{"--results", results}, {"--config", config}});
}

std::string PathLine() {
  for (const fs::path folder : {"/usr/local/bin", "/usr/bin"}) {
    std::error_code absent;
    if (fs::equivalent(folder / "nightbench", ProgramPath(), absent)) return "";
  }
  return fmt::format(R"(export PATH={}:"$PATH")", ShellQuote(ProgramPath().parent_path().native()));
}

const Program& CommandLines::ProgramOf(const std::string& build) {
  if (!programs_.contains(build)) {
    const Build stored = history_.FindBuild(build).value_or(Build());
    Program& program = programs_[build] = stored.program;
    if (stored.format == 1) SplitOffSecrets(program);
  }
  return programs_.at(build);
}

// Another user cannot read our copies of them, and so needs the config.
bool CommandLines::HasSecrets(const Row& row) {
  const Program& program = ProgramOf(row.build);
  return !program.secret_labels.empty() || !program.secrets.empty();
}

std::string CommandLines::RunLine(const Row& row) {
  const Task& task = row.task;
  const Program &program = ProgramOf(row.build), &baseline = ProgramOf(row.baseline_build);
  const auto is_built_in = [](const Program& of) { return of.native || of.lists_modules; };
  const bool needs_config = !is_built_in(program) || HasSecrets(row) ||
                            (!task.baseline.empty() && !is_built_in(baseline));
  if (needs_config && config_.empty()) return "";
  Options options = OptionsOf(task);
  if (needs_config) options.emplace_back("--config", config_);
  if (!needs_config && program.native && program.command.front() != NativeWorkerPath())
    options.emplace_back("--build", program.command.front());
  const Program& python = program.lists_modules ? program : baseline;
  if (python.lists_modules)
    options.emplace_back("--build", "NIGHTBENCH_PYTHON=" + python.command.front());
  // The config may have changed since.
  for (const auto& [name, value] : program.environment)
    options.emplace_back("--build", fmt::format("{}={}", name, value));
  return Line("run", task.subject.model, options);
}

std::vector<std::string> CommandLines::For(const Finding& finding, const Row* row) {
  const std::string repro = ReproLine(finding, results_, row && HasSecrets(*row) ? config_ : "");
  return Usable({repro, row && !repro.empty() ? RunLine(*row) : ""});
}

std::vector<std::string> CommandLines::For(const Row& row) {
  // An imported row has nothing that could run.
  if (row.host == kImportedHost || results_.empty() || row.build.empty()) return {};
  return Usable({Line("repro", row.key,
                      {{"--night", row.night},
                       {"--results", results_},
                       {"--config", HasSecrets(row) ? config_ : ""}}),
                 RunLine(row)});
}

}  // namespace nightbench
