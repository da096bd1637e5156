#include "harness/records/json.h"

#include <nlohmann/json.hpp>

#include "harness/base/error.h"
#include "harness/records/fields.h"

namespace nightbench {

using nlohmann::json;

#define NIGHTBENCH_NAMES(Enum, ...)                               \
  template <>                                                     \
  const std::vector<std::string>& Names<Enum>() {                 \
    static const std::vector<std::string> kNames = {__VA_ARGS__}; \
    return kNames;                                                \
  }

NIGHTBENCH_NAMES(Verdict, "new", "slower", "faster", "unchanged", "inconclusive", "not_comparable")
NIGHTBENCH_NAMES(Status, "pass", "fail_accuracy", "fail_to_run", "model_fail_to_load",
                 "dynamic_specialized", "timeout", "oom", "skipped")
NIGHTBENCH_NAMES(Kind, "host", "failure", "regression", "compile_time", "memory", "drift",
                 "missing", "fixed", "improvement", "unstable")
NIGHTBENCH_NAMES(State, "open", "accepted", "fixed", "superseded", "note")
NIGHTBENCH_NAMES(PathState::Type, "absent", "folder", "link", "read", "cache", "seen", "written")
NIGHTBENCH_NAMES(Conclusion, "found", "not_reproduced", "inconclusive", "unfinished")
NIGHTBENCH_NAMES(NightState, "running", "complete", "incomplete", "abandoned")

template <>
const std::vector<std::string>& Names<Metric>() {
  static const std::vector<std::string> kNames = [] {
    std::vector<std::string> names;
    names.reserve(AllMetrics().size());
    for (Metric metric : AllMetrics()) names.push_back(InfoOf(metric).name);
    return names;
  }();
  return kNames;
}

namespace {

template <typename T>
constexpr bool kIsOptional = false;
template <typename T>
constexpr bool kIsOptional<std::optional<T>> = true;
template <typename T>
constexpr bool kIsByMetric = false;
template <typename T>
constexpr bool kIsByMetric<std::map<Metric, T>> = true;

template <typename T>
[[gnu::noinline]] void Put(json& object, const char* key, const T& value) {
  if constexpr (kIsOptional<T>) {
    object[key];
    if (value) Put(object, key, *value);
  } else if constexpr (kIsByMetric<T>) {
    json& table = object[key] = json::object();
    for (const auto& [metric, entry] : value) Put(table, Name(metric).c_str(), entry);
  } else if constexpr (std::is_enum_v<T>) {
    object[key] = Name(value);
  } else {
    object[key] = value;
  }
}

template <typename T>
[[gnu::noinline]] void Get(const json& object, const char* key, T& value) {
  const auto found = object.find(key);
  if (found == object.end() || found->is_null()) return;
  if constexpr (kIsOptional<T>) {
    Get(object, key, value.emplace());
  } else if constexpr (kIsByMetric<T>) {
    for (Metric metric : AllMetrics()) {
      if (found->contains(Name(metric))) Get(*found, Name(metric).c_str(), value[metric]);
    }
  } else if constexpr (std::is_enum_v<T>) {
    const auto named = Named<T>(found->template get<std::string>());
    if (!named) throw HarnessError("a stored record has the unknown value " + found->dump());
    value = *named;
  } else {
    RequireWholeNumbers<T>(*found);
    found->get_to(value);
  }
}

}  // namespace

#define NIGHTBENCH_PUT(field) Put(object, #field, value.field);
#define NIGHTBENCH_GET(field) Get(object, #field, value.field);

// NOLINTBEGIN(bugprone-macro-parentheses)
#define NIGHTBENCH_FIELDS(Type, Write, Read, ...)                          \
  void Write(json& object, const Type& value) {                            \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(NIGHTBENCH_PUT, __VA_ARGS__)) \
  }                                                                        \
  void Read(const json& object, Type& value) {                             \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(NIGHTBENCH_GET, __VA_ARGS__)) \
  }
// NOLINTEND(bugprone-macro-parentheses)

#define NIGHTBENCH_RECORD(Type, ...) NIGHTBENCH_FIELDS(Type, to_json, from_json, __VA_ARGS__)

NIGHTBENCH_RECORD(Feed, name, type, shapes, range)
NIGHTBENCH_RECORD(Case, model, backend, precision, shape, threads, batch, seq, weights, inputs,
                  dims, ranges, model_hash, feeds, name, weights_name, inputs_name)
NIGHTBENCH_RECORD(PlacementRequest, threads, cpus, nodes, smt, cores, strict)
NIGHTBENCH_RECORD(Task, subject, baseline, placement, timeout_s, budget_s, pair_s, resolution,
                  calls)
NIGHTBENCH_RECORD(Program, revision, command, folder, environment, secret_labels, watched, snapshot,
                  native, archivable, caches_compile, lists_modules, one_shot)
NIGHTBENCH_FIELDS(PathState, WriteFields, ReadFields, type, target, size, modified_ns, mode,
                  writable, listing_counts)

// A build has thousands of these, so defaults are left out.
void to_json(json& object, const PathState& value) {
  static const json kDefaults = [] {
    json defaults;
    WriteFields(defaults, PathState());
    return defaults;
  }();
  WriteFields(object, value);
  for (const auto& [key, blank] : kDefaults.items()) {
    if (object[key] == blank) object.erase(key);
  }
}

void from_json(const json& object, PathState& value) { ReadFields(object, value); }

NIGHTBENCH_RECORD(Build, id, program, fingerprint, files, versions, paths, inherited, recorded,
                  format)
NIGHTBENCH_RECORD(Sample, rounds, waited_s, stolen_s, compile_s, peak_rss_mb, involuntary_switches,
                  lead_in_s, first_result_s)
NIGHTBENCH_RECORD(Pair, a, b, steal_s, throttled_periods, disturbed, in_turn, b_started_first,
                  start_s, rounds_s, length)
NIGHTBENCH_RECORD(Reference, night, build, host, workload, value)

NIGHTBENCH_FIELDS(Change, WriteFields, ReadFields, change, interval, verdict, paired, pairs,
                  against, calls, unexplained)

json WireCase(const Case& subject) {
  json all = subject;
  for (const char* only_for_keys : {"name", "weights_name", "inputs_name"})
    all.erase(only_for_keys);
  json wire;
  for (const auto& [key, value] : all.items()) {
    const bool blank = value.is_string() ? value.get<std::string>().empty() : value.empty();
    if (!blank) wire[key] = value;
  }
  return wire;
}

void to_json(json& object, const Change& value) {
  WriteFields(object, value);
  Put(object, "old", value.old_value);
  Put(object, "new", value.new_value);
}

void from_json(const json& object, Change& value) {
  ReadFields(object, value);
  Get(object, "old", value.old_value);
  Get(object, "new", value.new_value);
}

void to_json(json& object, const Figures& value) {
  object = json::object();
  for (Metric metric : AllMetrics()) Put(object, Name(metric).c_str(), value[metric]);
}

void from_json(const json& object, Figures& value) {
  for (Metric metric : AllMetrics()) Get(object, Name(metric).c_str(), value[metric]);
}

NIGHTBENCH_RECORD(Check, name, size, error, reference_error, limit, passed)
NIGHTBENCH_RECORD(Accuracy, passed, compiles, sizes_run, checks)
NIGHTBENCH_RECORD(Operator, name, op, implementation, shape, seconds, gflop)
NIGHTBENCH_RECORD(Inspection, accuracy, operators)
NIGHTBENCH_RECORD(OperatorChange, name, op, shape, old_ms, new_ms, old_implementation,
                  new_implementation, reference_kernel)
NIGHTBENCH_RECORD(Explanation, differences, operators, history)
NIGHTBENCH_RECORD(Anchor, reference, offset, age)
NIGHTBENCH_RECORD(Recheck, finding, metric, change)

NIGHTBENCH_FIELDS(Row, WriteFields, ReadFields, key, night, task, status, reason, expected, notes,
                  speedup_interval, calls, mean_ms, p90_ms, p99_ms, max_ms, baseline_compile_s,
                  baseline_peak_rss_mb, compile_phases, parameters, gflop, bf16, accuracy,
                  operators, host, build, baseline_build, workload, baseline_workload, cpus,
                  memory_bound, oversubscribed, pairs, disturbed_pairs, contended_pairs,
                  first_result_s, baseline_first_result_s, elapsed_s, metrics, drift, anchors,
                  rechecks, machine, unstable, explanations)

void to_json(json& object, const Row& value) {
  to_json(object, value.executed);
  object["name"] = NameOf(value.executed);
  WriteFields(object, value);
  for (Metric metric : AllMetrics()) Put(object, InfoOf(metric).field.c_str(), value[metric]);
  // Copies at the top, for users' scripts.
  Put(object, "verdict", Headline(value) ? std::optional(VerdictOf(value)) : std::nullopt);
  for (const char* key : {"change", "interval", "paired"}) {
    object[key] = Headline(value) ? object["metrics"]["latency"][key] : json();
  }
  for (const char* key : {"compiles", "sizes_run"}) {
    object[key] = value.accuracy ? object["accuracy"][key] : json();
  }
}

void from_json(const json& object, Row& value) {
  from_json(object, value.executed);
  ReadFields(object, value);
  for (Metric metric : AllMetrics()) Get(object, InfoOf(metric).field.c_str(), value[metric]);
}

NIGHTBENCH_RECORD(Culprit, revision, title, parent, untestable, effect, failure)
NIGHTBENCH_RECORD(Bisection, key, good, bad, metric, whole, conclusion, note, culprits, skipped,
                  builds, pairs)
NIGHTBENCH_RECORD(Item, key, model, metric, change, build, status, fixed)
NIGHTBENCH_FIELDS(Finding, WriteFields, ReadFields, id, kind, state, is_new, opened, closed,
                  summary, reason, items, explanation, bisection)

void to_json(json& object, const Finding& value) {
  WriteFields(object, value);
  object["models"] = Models(value);
}

void from_json(const json& object, Finding& value) { ReadFields(object, value); }

NIGHTBENCH_RECORD(HostRecord, fingerprint, facts)
NIGHTBENCH_RECORD(Night, number, id, suite, plan, state, started, finished, host, probes, config,
                  keep_builds, findings)

std::string Dump(const json& json, int indent) {
  return json.dump(indent, ' ', false, json::error_handler_t::replace);
}

}  // namespace nightbench
