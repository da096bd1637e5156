#include "harness/upstream/expectations.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "harness/base/csv.h"
#include "harness/base/error.h"
#include "harness/base/text.h"

namespace nightbench {
namespace {

using CountKey = std::pair<std::string, std::string>;

struct Count {
  CountKey key;
  long value = 0;
  double margin = 0;
};

std::vector<Count> ReadCounts(const std::filesystem::path& path, bool with_margins) {
  const size_t width = with_margins ? 4 : 3;
  const CsvFile file(path, [](const CsvFile::Record& record) {
    return record.cells.size() >= 3 && !record.cells[1].empty();
  });
  if (file.records().empty()) throw UsageError(path.string() + " has no rows of counts");
  std::vector<Count> counts;
  std::set<CountKey> keys;
  for (CsvFile::Record record : file.records()) {
    while (record.cells.back().empty()) record.cells.pop_back();
    // Upstream reads only a result's first cells. Three digits may be the rest of "1,234".
    const std::vector<std::string>& cells = record.cells;
    const bool may_be_split =
        cells.size() > width && cells[2].size() <= 3 && MatchesAny(cells[3], {"[0-9][0-9][0-9]"});
    if (cells.size() < width || (cells.size() > width && (with_margins || may_be_split))) {
      file.Fail(record.line, fmt::format("it has {} cells, not benchmark,metric,count{}",
                                         record.cells.size(), with_margins ? ",margin" : ""));
    }
    Count& count = counts.emplace_back(CountKey(record.cells[0], record.cells[1]));
    if (!keys.insert(count.key).second) file.Fail(record.line, "its benchmark is listed twice");
    const long least = with_margins ? 1 : 0;
    std::string_view digits = record.cells[2];
    if (digits.ends_with(".0") || digits.ends_with(",0")) digits.remove_suffix(2);
    count.value = ParseNumber<long>(digits).value_or(-1);
    if (count.value < least) {
      file.Fail(record.line, fmt::format("the count is '{}', not a whole number from {} in digits",
                                         record.cells[2], least));
    }
    if (with_margins) count.margin = file.Number(record, 3, "the margin");
    if (count.margin < 0) file.Fail(record.line, "the margin is negative");
  }
  return counts;
}

// As Python prints a string.
std::string Quoted(const std::string& text) {
  const bool apostrophes = text.find('\'') != text.npos && text.find('"') == text.npos;
  std::string quoted = fmt::format("{:?}", text);
  if (apostrophes) return quoted;
  std::string single = "'";
  for (size_t i = 1; i + 1 < quoted.size(); ++i) {
    const bool escaped = quoted[i] == '\\';
    if (escaped) ++i;
    if ((escaped && quoted[i] != '"') || quoted[i] == '\'') single += '\\';
    single += quoted[i];
  }
  return single + "'";
}

std::string Quoted(const CountKey& key) {
  return fmt::format("({}, {})", Quoted(key.first), Quoted(key.second));
}

long FlooredToFourDigits(long value) {
  long unit = 1;
  while (value / unit >= 10'000) unit *= 10;
  return value / unit * unit;
}

// Returns the line that the next expectations get.
std::string Judge(const Count& expected, long actual, CountCheck& check) {
  constexpr std::string_view kUpdateAll =
      "please update all results that changed significantly, and not only the failed ones\n";
  const double value = expected.value;
  const double percent = (actual - value) * 100 / value;
  const double margin = expected.margin * 100;
  const std::string key = Quoted(expected.key);
  std::string verdict = "PASS";
  if (actual > value + value * expected.margin) {
    verdict = "REGRESSION";
    check.text += fmt::format(
        "REGRESSION: benchmark {} failed, actual result {} is {:.2f}% higher than expected {} "
        "±+{:.2f}% if this is an expected regression, please update the expected results.\n\n{}",
        key, actual, percent, expected.value, margin, kUpdateAll);
  } else if (actual < value - value * expected.margin) {
    verdict = "WIN";
    check.text += fmt::format(
        "WIN: benchmark {} failed, actual result {} is {:+.2f}% lower than expected {} ±{:.2f}% "
        "please update the expected results.\n\n{}",
        key, actual, percent, expected.value, margin, kUpdateAll);
  } else {
    check.text += fmt::format(
        "PASS: benchmark {} pass, actual result {} {:+.2f}% is within expected {} ±{:.2f}%\n\n",
        key, actual, percent, expected.value, margin);
  }
  check.passed &= verdict == "PASS";
  const auto& [benchmark, metric] = expected.key;
  check.verdicts.push_back({benchmark, metric, verdict, expected.value, actual});
  // The empty lines keep two people's updates from conflicting in git.
  return fmt::format("{},{},{},{}\n\n\n\n", CsvText(benchmark), CsvText(metric),
                     std::abs(percent) > margin / 3 ? FlooredToFourDigits(actual) : expected.value,
                     expected.margin);
}

}  // namespace

CountCheck CheckCounts(const std::filesystem::path& expected, const std::filesystem::path& results,
                       const std::filesystem::path& out) {
  const std::vector<Count> expectations = ReadCounts(expected, /*with_margins=*/true);
  const std::vector<Count> counts = ReadCounts(results, /*with_margins=*/false);
  std::map<CountKey, long> unjudged;
  for (const Count& count : counts) unjudged[count.key] = count.value;

  CountCheck check;
  std::string regenerated;
  for (const Count& count : expectations) {
    const auto actual = unjudged.extract(count.key);
    if (!actual) {
      check.passed = false;
      check.text += fmt::format("Missing entry for {} in result file\n", Quoted(count.key));
      check.verdicts.push_back(
          {count.key.first, count.key.second, "MISSING RESULT", count.value, std::nullopt});
      return check;
    }
    regenerated += Judge(count, actual.mapped(), check);
  }
  for (const Count& count : counts) {
    if (!unjudged.contains(count.key)) continue;
    check.text += fmt::format(
        "MISSING REGRESSION TEST: benchmark {} does not have a regression test enabled for it.\n\n",
        Quoted(count.key));
    check.verdicts.push_back(
        {count.key.first, count.key.second, "MISSING REGRESSION TEST", std::nullopt, count.value});
  }
  check.expectations = regenerated;
  check.text += "new expected results file content if needed:\n" + regenerated + "\n";
  check.text += check.passed ? "All benchmarks passed\n"
                             : fmt::format(
                                   "There was some failures you can use the new reference expected "
                                   "result stored at path:{} and printed above\n",
                                   out.string());
  return check;
}

}  // namespace nightbench
