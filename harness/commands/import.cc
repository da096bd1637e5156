#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "harness/base/clock.h"
#include "harness/base/text.h"
#include "harness/commands/arguments/config.h"
#include "harness/host/lock.h"
#include "harness/night/results.h"
#include "harness/records/json.h"
#include "harness/report/figures.h"
#include "harness/report/terminal/table.h"
#include "harness/upstream/nights.h"

namespace nightbench {
namespace {

// Oldest first.
std::vector<std::pair<std::string, Imported>> ReadAll(const Arguments& arguments) {
  const Labels labels = {arguments.Text("--backend"), arguments.Choice("--precision", kPrecisions),
                         arguments.Choice("--shape", kShapes),
                         arguments.Count("--threads", kMaxThreads)};
  const std::string today = std::string(Words(FormatTime(Now())).front());
  std::vector<std::pair<std::string, Imported>> nights;
  for (const std::string& path : arguments.All("PATH")) {
    Imported& night = nights.emplace_back(path, ReadUpstream(path, labels)).second;
    night.date = arguments.Text("--date").value_or(night.date.empty() ? today : night.date);
  }
  std::ranges::stable_sort(nights, {}, [](const auto& night) { return night.second.date; });
  return nights;
}

ExitStatus Import(const Arguments& arguments) {
  auto nights = ReadAll(arguments);
  const std::filesystem::path results = ResultsFrom(arguments);
  History history(results, History::Access::kCreate);
  const Lock lock(NightLockPath(results), "an import");
  const std::string suite = arguments.Text("--suite").value_or("upstream");
  std::vector<std::optional<Outcome>> outcomes;
  history.Atomically([&] {
    for (auto& [path, night] : nights) {
      outcomes.push_back(ImportNight(history, suite, std::move(night)));
    }
  });

  nlohmann::json document = {{"nights", nlohmann::json::array()}};
  Table table({"from", "night", ">rows", ">failed", ">findings"});
  for (size_t i = 0; i < nights.size(); ++i) {
    const auto& outcome = outcomes[i];
    if (!outcome) {
      table.Add({nights[i].first, "imported before", "", "", ""});
      continue;
    }
    PublishNight(results, history, *outcome);
    table.Add({nights[i].first, outcome->night->id, FormatCount(outcome->rows.size()),
               FormatCount(std::ranges::count_if(outcome->rows, Failed)),
               FormatCount(outcome->findings.size())});
    document["nights"].push_back(
        {{"id", outcome->night->id}, {"rows", outcome->rows}, {"findings", outcome->findings}});
  }
  PublishIndex(results, history);
  arguments.Print(document, table.Format());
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
