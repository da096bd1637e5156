#include "harness/report/terminal/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "harness/base/text.h"
#include "harness/placement/index_list.h"
#include "harness/records/json.h"
#include "harness/report/bisection.h"
#include "harness/report/command_lines.h"
#include "harness/report/figures.h"
#include "harness/report/geomeans.h"
#include "harness/report/short_names.h"
#include "harness/report/terminal/table.h"

namespace nightbench {
namespace {

constexpr size_t kMostListed = 8;

std::string Bullets(const std::vector<std::string>& lines) {
  std::string text;
  for (const std::string& line : std::span(lines).first(std::min(lines.size(), kMostListed))) {
    text += fmt::format("    {}\n", Printable(line, "    "));
  }
  if (lines.size() > kMostListed)
    text += fmt::format("    and {} more\n", lines.size() - kMostListed);
  return text;
}

std::string Rate(std::optional<double> gflop, std::optional<double> milliseconds) {
  return gflop > 0 && milliseconds > 0 ? FormatNumber(1e3 * *gflop / *milliseconds) : "";
}

std::string FormatAccuracy(const Accuracy& accuracy) {
  const auto error = [](std::optional<double> value) {
    return value ? fmt::format("{:.2e}", *value) : "";
  };
  Table table({"check", "size", ">error", ">reference error", ">limit", "result"});
  for (const Check& check : accuracy.checks) {
    std::vector<std::string> size;
    for (const auto& [name, length] : check.size)
      size.push_back(fmt::format("{} {}", name, length));
    table.Add({check.name, fmt::to_string(fmt::join(size, ", ")),
               check.error ? error(check.error) : "not finite", error(check.reference_error),
               error(check.limit), check.passed ? "pass" : "FAIL"});
  }
  return accuracy.checks.empty() ? "" : "\n" + table.Format();
}

std::string FormatProfile(const Row& row) {
  double total = 0;
  for (const Operator& entry : row.operators) total += entry.seconds;
  Table operators({"operator", "op", "shape", ">ms", ">share", ">GFLOP/s", "implementation"});
  for (const Operator& entry : row.operators) {
    operators.Add({entry.name, entry.op, entry.shape, fmt::format("{:.3f}", 1e3 * entry.seconds),
                   fmt::format("{:.1f}%", 100 * entry.seconds / total),
                   Rate(entry.gflop, 1e3 * entry.seconds), entry.implementation});
  }
  operators.Add(
      {"total", "", "", fmt::format("{:.3f}", 1e3 * total), "", Rate(row.gflop, 1e3 * total), ""});
  Table phases({"compile phase", ">ms"});
  for (const auto& [name, seconds] : row.compile_phases) {
    phases.Add({name, fmt::format("{:.3f}", 1e3 * seconds)});
  }
  return "\n" + operators.Format() + (row.compile_phases.empty() ? "" : "\n" + phases.Format());
}

std::string DescribeOperator(const OperatorChange& change) {
  std::string text =
      fmt::format("operator {} ({}): {} -> {}", change.name, Trim(change.op + " " + change.shape),
                  change.old_ms ? FormatNumber(change.old_ms, " ms") : "(none)",
                  FormatNumber(change.new_ms, " ms"));
  if (change.old_implementation != change.new_implementation) {
    text += fmt::format(", {} -> {}", change.old_ms ? change.old_implementation : "(none)",
                        change.new_implementation);
  }
  return change.reference_kernel ? text + ", a REFERENCE KERNEL" : text;
}

std::string FormatFinding(const Finding& finding, const std::string& results,
                          const std::vector<std::string>& differences) {
  std::string text = fmt::format("{}  {}{}: {}\n", finding.id, Name(finding.kind),
                                 finding.is_new ? "" : ", open since " + finding.opened,
                                 Printable(finding.summary));
  if (finding.bisection) text += Bullets(DescribeBisection(*finding.bisection));
  if (!finding.is_new) return text;
  std::vector<std::string> items;
  for (const Item& item : finding.items) {
    const Change& change = item.change;
    if (finding.kind == Kind::kHost || (!change.change && finding.items.size() == 1)) continue;
    items.push_back(!change.change || finding.kind == Kind::kFixed
                        ? item.key
                        : fmt::format("{}: {} {} {}", item.key, Name(item.metric),
                                      FormatPercent(change.change), FormatInterval(change)));
  }
  std::vector<std::string> operators;
  std::ranges::transform(finding.explanation.operators, std::back_inserter(operators),
                         DescribeOperator);
  text += Bullets(items) + Bullets(differences) + Bullets(operators);
  if (!finding.explanation.history.empty())
    text += Bullets({"history: " + finding.explanation.history});
  if (const std::string line = ReproLine(finding, results); !line.empty()) text += Bullets({line});
  return text;
}

std::string VerdictOf(const Change& change) {
  return Name(change.verdict) + (change.change && !change.paired ? " (unpaired)" : "");
}

std::string VerdictCell(const Row& row) {
  if (!Headline(row)) return "";
  const Verdict verdict = VerdictOf(row);
  return verdict == Headline(row)->verdict ? VerdictOf(*Headline(row)) : Name(verdict) + " (tail)";
}

std::string FormatRows(std::span<const Row> rows) {
  Table table({"model", "backend", "precision", "shape", ">threads", ">batch", ">seq", "status",
               ">latency ms", ">baseline ms", ">speedup", ">compile s", ">peak MB", ">change",
               "verdict"});
  const ShortNames shorten(rows);
  for (const Row& row : rows) {
    const Case& ran = row.executed;
    const Change* change = Headline(row);
    table.Add({shorten(NameOf(ran)), ran.backend,
               ran.precision + (row.bf16 == "emulated" ? " (emulated)" : ""), ran.shape,
               ran.threads > 0 ? FormatCount(ran.threads) : "", FormatCount(ran.batch),
               FormatCount(ran.seq), Name(row.status) + (row.expected ? " (expected)" : ""),
               FormatNumber(row[Metric::kLatency]), FormatNumber(row[Metric::kBaseline]),
               FormatNumber(row[Metric::kSpeedup], "x"), FormatNumber(row[Metric::kCompile]),
               FormatNumber(row[Metric::kMemory]), change ? FormatPercent(change->change) : "",
               VerdictCell(row)});
  }
  return table.Format();
}

std::string FormatGeomeans(const std::vector<Row>& rows) {
  const std::vector<JudgedGeomean> geomeans = GeomeansOf(rows);
  Table table({"geomean", "change", "evidence"});
  for (const JudgedGeomean& geomean : geomeans) {
    table.Add({Name(geomean.metric), Headline(geomean), Evidence(geomean)});
  }
  return geomeans.empty() ? "" : "\n" + table.Format();
}

}  // namespace

std::string FormatCase(const Row& row) {
  std::string text = Printable(Key(row.executed));
  if (!row.cpus.empty()) text += ", on CPUs " + FormatIndexList(row.cpus);
  if (row.bf16) text += ", bf16 " + Printable(*row.bf16);
  text += fmt::format(": {}\n", Name(row.status));
  if (row.status == Status::kPass) {
    // Two compile times would be on different clocks.
    const bool has_both = row.first_result_s && row.baseline_first_result_s;
    Table table({"backend", ">latency ms", ">GFLOP/s",
                 has_both ? ">first result s" : ">cold compile s", ">peak MB"});
    table.Add({row.executed.backend, FormatNumber(row[Metric::kLatency]),
               Rate(row.gflop, row[Metric::kLatency]),
               FormatNumber(has_both ? row.first_result_s : row[Metric::kCompile]),
               FormatNumber(row[Metric::kMemory])});
    if (row[Metric::kSpeedup]) {
      table.Add({row.task.baseline, FormatNumber(row[Metric::kBaseline]),
                 Rate(row.gflop, row[Metric::kBaseline]),
                 FormatNumber(has_both ? row.baseline_first_result_s : row.baseline_compile_s),
                 FormatNumber(row.baseline_peak_rss_mb)});
    }
    text += "\n" + table.Format();
    if (row.calls) text += "\n" + DescribeCalls(row) + "\n";
    if (row[Metric::kSpeedup]) text += "\nspeedup " + FormatNumber(row[Metric::kSpeedup], "x");
    if (const auto& interval = row.speedup_interval) {
      text +=
          fmt::format(" [{}, {}]", FormatNumber(interval->front()), FormatNumber(interval->back()));
    }
    if (row[Metric::kSpeedup]) text += "\n";
  }
  if (row.accuracy) text += FormatAccuracy(*row.accuracy);
  if (!row.operators.empty()) text += FormatProfile(row);
  return text + FormatNotes({&row, 1});
}

std::string FormatChanges(const Row& row) {
  const std::string heading =
      fmt::format("{}: {}\n", Printable(Key(row.executed)), Name(row.status));
  Table table({"metric", ">old", ">new", ">change", "interval", ">pairs", ">calls", "verdict"});
  for (const auto& [metric, change] : row.metrics) {
    if (!change.new_value || (change.against.build.empty() && metric != Metric::kLatency)) continue;
    const std::string_view unit = InfoOf(metric).unit;
    table.Add({Name(metric), FormatNumber(change.old_value, unit),
               FormatNumber(change.new_value, unit), FormatPercent(change.change),
               FormatInterval(change), change.paired ? FormatCount(change.pairs) : "",
               change.calls > 0 ? FormatCount(change.calls) : "", VerdictOf(change)});
  }
  return heading + (row.metrics.empty() ? "" : "\n" + table.Format()) + FormatNotes({&row, 1});
}

std::string FormatNotes(std::span<const Row> rows) {
  std::vector<std::string> order;
  std::map<std::string, std::vector<std::string>> keys;
  for (const Row& row : rows) {
    std::vector<std::string> notes = row.notes;
    if (row.reason) notes.insert(notes.begin(), *row.reason);
    for (const std::string& note : notes) {
      if (keys[note].empty()) order.push_back(note);
      keys[note].push_back(row.key);
    }
  }
  const ShortNames shorten(rows);
  std::string text;
  for (const std::string& note : order) {
    const std::vector<std::string>& of = keys[note];
    const std::string subject = rows.size() == 1           ? ""
                                : of.size() == rows.size() ? "all rows: "
                                : of.size() == 1           ? shorten(of.front()) + ": "
                                                           : fmt::format("{} rows: ", of.size());
    text += Printable(subject + note, "    ") + "\n";
  }
  return text.empty() ? "" : "\n" + text;
}

std::string FormatFindings(std::span<const Finding> findings, const std::string& results) {
  std::string text;
  const ShortNames shorten({}, findings);
  std::map<std::vector<std::string>, std::string> listed_by;
  for (const Finding& finding : findings) {
    std::vector<std::string> differences = finding.explanation.differences;
    if (finding.is_new && differences.size() > 1) {
      const auto [first, is_first] = listed_by.emplace(differences, finding.id);
      if (!is_first) differences = {"the builds differ as in " + first->second};
    }
    text += shorten(FormatFinding(finding, results, differences));
  }
  return text.empty() ? "" : "\n" + text;
}

std::string FormatOutcome(const Outcome& outcome, const std::string& results) {
  std::string text;
  if (const auto& night = outcome.night) {
    text = fmt::format("Night {} of suite {}: {}, in {}\n\n", night->id, night->suite,
                       Name(night->state), FormatDuration(night->finished - night->started));
  }
  text += FormatRows(outcome.rows) + FormatNotes(outcome.rows);
  text += outcome.findings.empty() ? "\nNo findings.\n" : FormatFindings(outcome.findings, results);
  return text + FormatGeomeans(outcome.rows);
}

std::string FormatPlan(std::span<const Job> jobs) {
  std::vector<Row> rows;
  for (const Job& job : jobs) rows.emplace_back(BlankRow(job.task)).notes = job.placement.notes;
  const ShortNames shorten(rows);
  Table table({"case", "baseline", "placement"});
  for (const Job& job : jobs) {
    table.Add({shorten(Key(job.task.subject)), job.task.baseline, Describe(job.placement)});
  }
  return table.Format() + FormatNotes(rows);
}

}  // namespace nightbench
