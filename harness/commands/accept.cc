#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "harness/commands/arguments/config.h"
#include "harness/findings/ledger.h"
#include "harness/night/results.h"
#include "harness/night/sound_history.h"
#include "harness/records/json.h"
#include "harness/report/terminal/table.h"

namespace nightbench {
namespace {

ExitStatus Accept(const Arguments& arguments) {
  const std::filesystem::path results = ResultsFrom(arguments);
  HistoryIn(results);  // Throws if it must be rebuilt first.
  History history(results, History::Access::kWrite);
  const Finding finding =
      AcceptFinding(history, *arguments.Text("FINDING"), *arguments.Text("--reason"));
  StoreAcceptance(results, finding);
  arguments.Print(finding,
                  fmt::format("Accepted {}: {}\n", finding.id, Printable(finding.summary)));
  return ExitStatus::kClean;
}

}  // namespace

Subcommand AcceptSubcommand() {
  return {"accept",
          "Close a finding that will not be fixed",
          "accept F3 --reason 'the price of the bounds check'",
          {{"FINDING", "", "Its id, such as F3"},
           {"--reason", "TEXT", "Kept with the finding", /*required=*/true},
           kResultsOption,
           kResultsConfigOption},
          Accept};
}

}  // namespace nightbench
