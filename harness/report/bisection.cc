#include "harness/report/bisection.h"

#include <fmt/format.h>

#include "harness/base/text.h"
#include "harness/records/json.h"
#include "harness/report/figures.h"

namespace nightbench {
namespace {

bool IsHash(const std::string& revision) {
  constexpr size_t kDigits = 40;
  return revision.size() >= kDigits &&
         revision.find_first_not_of("0123456789abcdef") == std::string::npos;
}

std::string DescribeChange(Metric metric, const Change& change) {
  return std::string(Trim(
      fmt::format("{} {} {}", Name(metric), FormatPercent(change.change), FormatInterval(change))));
}

std::string DescribeCulprit(const Bisection& bisection, const Culprit& culprit) {
  std::string text = IsHash(culprit.revision) ? "suspected commit " : "suspected build ";
  text += ShortRevision(culprit.revision);
  if (!culprit.title.empty()) text += fmt::format(" ({})", culprit.title);
  for (const std::string& other : culprit.untestable) text += " or " + ShortRevision(other);
  if (!culprit.untestable.empty()) text += ", which could not be tested";
  if (!culprit.effect) return fmt::format("{}: {}", text, Split(culprit.failure, '\n').front());
  return fmt::format("{}: {} against {}", text,
                     DescribeChange(bisection.metric.value(), *culprit.effect),
                     ShortRevision(culprit.parent));
}

}  // namespace

std::string ShortRevision(const std::string& revision) {
  return IsHash(revision) ? revision.substr(0, 12) : revision;
}

std::vector<std::string> DescribeBisection(const Bisection& bisection) {
  std::vector<std::string> lines;
  lines.reserve(bisection.culprits.size() + 1);
  for (const Culprit& culprit : bisection.culprits) {
    lines.push_back(DescribeCulprit(bisection, culprit));
  }
  if (bisection.conclusion == Conclusion::kNotReproduced) {
    lines.push_back(fmt::format("the change does not reproduce between {} and {}: {}",
                                ShortRevision(bisection.good), ShortRevision(bisection.bad),
                                bisection.whole
                                    ? DescribeChange(bisection.metric.value(), *bisection.whole)
                                    : "both pass"));
  }
  if (!bisection.note.empty()) lines.push_back("bisection: " + bisection.note);
  return lines;
}

}  // namespace nightbench
