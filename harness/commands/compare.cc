#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "harness/base/files.h"
#include "harness/base/text.h"
#include "harness/commands/arguments/config.h"
#include "harness/commands/arguments/night.h"
#include "harness/findings/compare.h"
#include "harness/report/data.h"
#include "harness/report/pages/render.h"
#include "harness/report/pages/view.h"
#include "harness/report/terminal/table.h"
#include "harness/report/terminal/text.h"
#include "harness/statistics/unpaired.h"
#include "harness/upstream/nights.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;

StoredNight ReadNight(const Arguments& arguments, const std::string& side) {
  const NamedNight named = FindNamedNight(*arguments.Text(side), arguments);
  return ReadStoredNight(History(named.results, History::Access::kRead), named.night);
}

bool IsUpstream(const fs::path& path) {
  const std::string extension = Lowercase(path.extension().string());
  return extension == ".csv" || extension == ".json" ||
         (fs::exists(path) && !fs::exists(path / "night.json"));
}

Outcome CompareFiles(const Arguments& arguments) {
  const fs::path before = *arguments.Text("OLD");
  const fs::path after = *arguments.Text("NEW");
  // Two files hold the same cases, whatever they are called.
  const Labels labels =
      fs::is_directory(after) ? Labels() : WithHints(WithHints({}, after), before);
  const double percent = arguments.Positive("--threshold").value_or(100 * kMinUnpairedChange);
  const Imported old_side = ReadUpstream(before, labels);
  return CompareImported(old_side, ReadUpstream(after, labels), percent / 100);
}

std::string FormatRatios(const std::vector<Row>& rows) {
  Table table(
      {"case", ">speedup new/old", ">eager old/new", ">inductor old/new", ">compile old/new"});
  for (const Row& row : rows) {
    std::vector<std::string> cells = ComparisonCells(row);
    cells.erase(cells.begin() + 1, cells.end() - kComparisonRatios);
    cells[0] = row.key;
    table.Add(cells);
  }
  return table.Format() + "\n";
}

void WriteOutput(const Arguments& arguments, const Outcome& outcome) {
  const fs::path file = *arguments.Text("--output");
  for (const char* side : {"OLD", "NEW"}) {
    if (std::error_code absent; fs::equivalent(file, *arguments.Text(side), absent)) {
      throw UsageError(fmt::format("--output would overwrite {}", side));
    }
  }
  const std::string extension = Lowercase(file.extension().string());
  if (extension == ".csv") return WriteFileAtomically(file, ComparisonCsv(outcome.rows));
  if (extension != ".md" && extension != ".xml") {
    throw UsageError("--output needs a name that ends in .csv, .md or .xml");
  }
  WriteFileAtomically(
      file, Render(extension == ".md" ? "report.md" : "junit.xml", ViewOf(outcome, History())));
}

ExitStatus Compare(const Arguments& arguments) {
  const bool files = IsUpstream(*arguments.Text("OLD")) || IsUpstream(*arguments.Text("NEW"));
  if (!files && arguments.Has("--threshold")) {
    throw UsageError("--threshold is for upstream's files; a night's noise is known");
  }
  const Outcome outcome =
      files ? CompareFiles(arguments)
            : CompareNights(ReadNight(arguments, "OLD"), ReadNight(arguments, "NEW"));
  if (arguments.Has("--output")) WriteOutput(arguments, outcome);
  arguments.Print(AsJson(outcome),
                  (files ? FormatRatios(outcome.rows) : "") + FormatOutcome(outcome));
  // A file that was cut at the end of a line shows only in the models that it lacks.
  const bool lacking =
      files && std::ranges::count(outcome.findings, Kind::kMissing, &Finding::kind) > 0;
  return lacking ? ExitStatus::kFindings : ExitStatusOf(outcome);
}

}  // namespace

Subcommand CompareSubcommand() {
  return {
      "compare",
      "Compare two stored nights, or two of upstream's files or nightly folders",
      "compare previous last",
      {{"OLD", "", "A night's id or folder, last, previous, or upstream's file or folder"},
       {"NEW", "", "Likewise"},
       {"--threshold", "PERCENT", "The least change of latency to flag in upstream's files (5)"},
       {"--output", "FILE",
        "Also write upstream's 15 columns (.csv), an issue (.md) or JUnit (.xml)"},
       kResultsOption,
       kResultsConfigOption},
      Compare};
}

}  // namespace nightbench
