#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>

#include "harness/base/clock.h"
#include "harness/base/files.h"
#include "harness/base/text.h"
#include "harness/commands/arguments/config.h"
#include "harness/host/lock.h"
#include "harness/night/results.h"
#include "harness/night/sound_history.h"
#include "harness/records/json.h"
#include "harness/report/figures.h"
#include "harness/report/terminal/table.h"
#include "harness/upstream/nights.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;

struct Source {
  std::string path;
  std::string date;
  std::optional<Imported> contents;  // Only of a pipe, which cannot be read twice.
};

Labels LabelsFrom(const Arguments& arguments) {
  return {arguments.Text("--backend"), arguments.Choice("--precision", kPrecisions),
          arguments.Choice("--shape", kShapes), arguments.Count("--threads", kMaxThreads)};
}

// Oldest first. Each is read now, so that a bad file stops the import before anything is stored.
std::vector<Source> SourcesFrom(const Arguments& arguments) {
  const std::string today = std::string(Words(FormatTime(Now())).front());
  std::vector<Source> sources;
  for (const std::string& path : arguments.All("PATH")) {
    Imported night = ReadUpstream(path, LabelsFrom(arguments));
    Source& source = sources.emplace_back(
        path, arguments.Text("--date").value_or(night.date.empty() ? today : night.date));
    NoonOf(source.date);
    if (fs::is_other(path)) source.contents = std::move(night);
  }
  std::ranges::stable_sort(sources, {}, &Source::date);
  return sources;
}

// Each night is stored and then published. An import that was cut short between the two publishes
// that night when it is run again.
std::optional<Outcome> ImportOne(const Arguments& arguments, const fs::path& results,
                                 History& history, Source& source) {
  Imported imported = source.contents ? *std::exchange(source.contents, std::nullopt)
                                      : ReadUpstream(source.path, LabelsFrom(arguments));
  imported.date = source.date;
  const std::string suite = arguments.Text("--suite").value_or("upstream");
  ImportedNight night;
  history.Atomically([&] { night = ImportNight(history, suite, std::move(imported)); });
  if (!night.is_new && fs::exists(NightFileIn(results, night.outcome.night->id)))
    return std::nullopt;
  PublishNight(results, history, night.outcome);
  return std::move(night.outcome);
}

ExitStatus Import(const Arguments& arguments) {
  std::vector<Source> sources = SourcesFrom(arguments);
  const fs::path results = ResultsFrom(arguments);
  fs::create_directories(results);
  const Lock lock(NightLockPath(results), "an import");
  RequireSoundHistory(results);
  History history(results, History::Access::kCreate);

  // The document has every row of every night, so it waits in a file.
  const TemporaryFolder scratch("/var/tmp");
  std::fstream document(scratch.path() / "nights", std::ios::in | std::ios::out | std::ios::trunc);
  document << R"({"nights": [)";
  const char* separator = "\n";
  Table table({"from", "night", ">rows", ">failed", ">findings"});
  for (Source& source : sources) {
    const std::optional<Outcome> outcome = ImportOne(arguments, results, history, source);
    if (!outcome) {
      table.Add({source.path, "imported before", "", "", ""});
      continue;
    }
    table.Add({source.path, outcome->night->id, FormatCount(outcome->rows.size()),
               FormatCount(std::ranges::count_if(outcome->rows, Failed)),
               FormatCount(outcome->findings.size())});
    if (!arguments.Has("--json")) continue;
    document << std::exchange(separator, ",\n")
             << Dump({{"id", outcome->night->id},
                      {"rows", outcome->rows},
                      {"findings", outcome->findings}});
  }
  PublishIndex(results, history);
  document << "\n]}\n";
  if (!arguments.Has("--json")) {
    arguments.Print({}, table.Format());
  } else if (!document.seekg(0) || !(std::cout << document.rdbuf()).flush()) {
    ThrowErrno("write the result");
  }
  return ExitStatus::kClean;
}

}  // namespace

Subcommand ImportSubcommand() {
  return {"import",
          "Read upstream's CSV files, nightly folders or TorchBench metrics into the history",
          "import 2023_12_03 2023_12_04 --threads 56",
          {{.name = "PATH",
            .value = "",
            .help = "Files or folders, each of them one night",
            .required = true,
            .repeats = true},
           {"--date", "YYYY-MM-DD", "By default the date in the path, or else today"},
           {"--suite", "NAME", "A night is compared with its suite's last one (upstream)"},
           {"--backend", "NAME", "By default the one in a file's name, or else inductor"},
           {"--precision", "fp32|amp", "By default the one in a file's name, or else fp32"},
           {"--shape", "static|dynamic", "static by default"},
           {"--threads", "N", "Of all but a nightly's single-thread files; unknown by default"},
           kResultsOption,
           kResultsConfigOption},
          Import};
}

}  // namespace nightbench
