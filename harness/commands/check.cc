#include <nlohmann/json.hpp>

#include "harness/base/files.h"
#include "harness/commands/subcommand.h"
#include "harness/report/terminal/table.h"
#include "harness/upstream/expectations.h"

namespace nightbench {
namespace {

using nlohmann::json;

ExitStatus CheckFiles(const Arguments& arguments) {
  const std::string result = *arguments.Text("RESULT");
  const std::string out = *arguments.Text("OUT");
  if (std::error_code absent; std::filesystem::equivalent(result, out, absent)) {
    throw UsageError("OUT would overwrite RESULT");
  }
  const CountCheck check = CheckCounts(*arguments.Text("EXPECTED"), result, out);
  if (check.expectations) WriteFileAtomically(out, *check.expectations);
  json document = {{"passed", check.passed}, {"rows", json::array()}};
  for (const CountVerdict& row : check.verdicts) {
    document["rows"].push_back({{"benchmark", row.benchmark},
                                {"metric", row.metric},
                                {"verdict", row.verdict},
                                {"expected", row.expected ? json(*row.expected) : json()},
                                {"actual", row.actual ? json(*row.actual) : json()}});
  }
  arguments.Print(document, Printable(check.text));
  return check.passed ? ExitStatus::kClean : ExitStatus::kFindings;
}

// check_results.py exits with 1 for malformed input too.
ExitStatus WithUpstreamStatus(const Arguments& arguments) {
  try {
    return CheckFiles(arguments);
  } catch (const Error& error) {
    throw Error(ExitStatus::kFindings, error.what());
  }
}

}  // namespace

Subcommand CheckSubcommand() {
  return {"check",
          "Check counts against expected ones, as PyTorch's check_results.py does",
          "check expected_results.csv result.csv new_expected.csv",
          {{"EXPECTED", "", "Rows of benchmark,metric,count,margin"},
           {"RESULT", "", "Rows of benchmark,metric,count"},
           {"OUT", "", "Where to write the regenerated expectations"}},
          WithUpstreamStatus};
}

}  // namespace nightbench
