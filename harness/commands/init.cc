#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "harness/base/files.h"
#include "harness/base/installation.h"
#include "harness/base/text.h"
#include "harness/commands/subcommand.h"
#include "harness/config/planner.h"
#include "harness/records/json.h"
#include "harness/report/command_lines.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kStarter =
    R"(// A suite for nightbench: JSON with comments. Paths are relative to this file.
{{
  // Configs that share a results folder each need their own name.
  "suite": {suite},
  "results": "results",

  // When a night is due. The daemon goes by it; under cron it tells `status` what to expect.
  "schedule": "03:30",

  // What is under test. Each night is timed against a copy of the night before's, so the library
  // may be rebuilt in place. Python backends take their interpreter from a key "python" here.
  {build}

  // Run when a night ends, with the summary on stdin and the report's path as $1.
  // "on_finish": "mail -s \"nightbench: status $NIGHTBENCH_STATUS\" -A \"$1\" \"$(id -un)\"",

  // Skip what is not finished after four hours, and measure it first the next night.
  // "deadline_s": 14400,

  // Lists multiply out, and each case gives one row.
  "cases": [
    {{
      // ONNX files, or the names, suites and patterns of `nightbench models`.
      "models": [{models}],
      // "compiled" has nightbench's own kernels; "onednn" gives oneDNN every convolution and matmul.
      "backend": "{backend}",
      // "precision": ["fp32", "amp"],
      // "shape": ["static", "dynamic"],
      // "batch": [1, 8],
      "threads": [1, "max"]
    }}
  ]
}}
)";

// Links stay, so that one to the newest build is followed each night.
fs::path Absolute(const fs::path& path) { return fs::absolute(path).lexically_normal(); }

// As a JSON string. A file below the config's folder moves with it.
std::string PathFrom(const fs::path& folder, const fs::path& file) {
  const fs::path relative = Absolute(file).lexically_relative(folder);
  if (relative.empty() || *relative.begin() == "..") return Dump(Absolute(file).string());
  return Dump((relative.has_parent_path() ? relative : "." / relative).string());
}

std::vector<std::string> ModelsFrom(const Arguments& arguments, const fs::path& folder) {
  if (!arguments.Has("MODEL")) return {Dump("resnet18"), Dump("mobilenet_v2")};
  std::vector<std::string> models;
  for (const std::string& model : arguments.All("MODEL")) {
    if (fs::is_directory(model)) {
      throw UsageError(fmt::format("{} is a folder; name its files, as with {}", model,
                                   (fs::path(model) / "*.onnx").string()));
    }
    models.push_back(IsOnnxFile(model) ? PathFrom(folder, model) : Dump(model));
  }
  return models;
}

fs::path FindOneDnn(const fs::path& given) {
  if (fs::is_regular_file(given)) return given;
  for (const char* place : {".", "lib", "lib64", "src", "build/src"}) {
    const fs::path library = given / place / "libdnnl.so.3";
    if (fs::is_regular_file(library)) return library;
  }
  throw UsageError(fmt::format(
      "--onednn: there is no libdnnl.so.3 in {}, nor in its lib/, lib64/, src/ or build/src/",
      given.string()));
}

std::string StarterFrom(const Arguments& arguments, const fs::path& file) {
  const fs::path folder = file.parent_path();
  const auto onednn = arguments.Text("--onednn");
  const std::string build = fmt::format(
      R"({}"build": {{"env": {{"LD_PRELOAD": {}}}}},)", onednn ? "" : "// ",
      onednn ? PathFrom(folder, FindOneDnn(*onednn)) : Dump("/opt/onednn/lib/libdnnl.so.3"));
  return fmt::format(kStarter, fmt::arg("suite", Dump(file.stem().string())),
                     fmt::arg("build", build),
                     fmt::arg("models", fmt::join(ModelsFrom(arguments, folder), ", ")),
                     fmt::arg("backend", onednn ? "onednn" : "compiled"));
}

[[noreturn]] void RefuseToOverwrite(const fs::path& file) {
  throw UsageError(file.string() +
                   " exists, and is left as it is; name another file with --config");
}

void WriteNewFile(const fs::path& file, const std::string& text) {
  fs::create_directories(file.parent_path());
  const Descriptor created(open(file.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!created && errno == EEXIST) RefuseToOverwrite(file);
  if (!created || !created.WriteAll(text)) ThrowErrno("write " + file.string());
}

ExitStatus Init(const Arguments& arguments) {
  const std::string name = arguments.Text("--config").value_or("nightly.json");
  if (name.empty() || name == "-") throw UsageError("--config needs the name of a new file");
  const fs::path file = Absolute(name);
  if (fs::exists(file)) RefuseToOverwrite(file);
  const std::string text = StarterFrom(arguments, file);
  // A model that cannot run is told now, not on the first night.
  const size_t cases = Planner(ParseConfig(text, file.parent_path())).PlanSuite().jobs.size();
  WriteNewFile(file, text);

  // To cron, a bare percent sign is a line break.
  const std::string crontab =
      "30 3 * * * " + Replace(ShellJoin({ProgramPath(), "nightly", "--config", file}), "%", "\\%");
  arguments.Print(
      {{"config", file.string()}, {"cases", cases}, {"crontab", crontab}},
      fmt::format("Wrote {0}. Cases: {1}\n\nRun a night now:\n"
                  "  {3} nightly --config {0}\n"
                  "For every night, add this line with `crontab -e`:\n  {2}\n",
                  ShellQuote(name), cases, crontab,
                  PathLine().empty() ? "nightbench" : ShellQuote(ProgramPath().native())));
  return ExitStatus::kClean;
}

}  // namespace

Subcommand InitSubcommand() {
  return {"init",
          "Write a commented starter config, and print its line for cron",
          "init models/*.onnx --onednn /opt/onednn",
          {{.name = "MODEL",
            .value = "",
            .help = "ONNX files or built-in models; two small built-in ones by default",
            .repeats = true},
           {"--onednn", "PATH", "Watch this oneDNN: its library, its prefix or its build folder"},
           {"--config", "FILE", "The file to write (nightly.json); it must not exist"}},
          Init};
}

}  // namespace nightbench
