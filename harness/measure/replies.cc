#include "harness/measure/replies.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "harness/process/capture.h"
#include "harness/records/fields.h"
#include "harness/records/json.h"

namespace nightbench {
namespace {

using nlohmann::json;

constexpr double kShortestCallS = 1e-12;
constexpr double kLongestS = 1e6;

void Require(bool holds, const std::string& otherwise) {
  if (!holds) throw CaseFailure(Status::kFailToRun, otherwise);
}

void RequireTime(std::string_view of, double seconds, double least = 0) {
  if (seconds >= least && seconds <= kLongestS) return;
  Require(false, fmt::format("the worker says that {} took {} s", of, seconds));
}

template <typename Reader>
auto Reading(Reader read) {
  try {
    return read();
  } catch (const json::exception& error) {
    throw CaseFailure(Status::kFailToRun, fmt::format("the worker's reply does not follow the "
                                                      "protocol: {}",
                                                      error.what()));
  }
}

Case ExecutedCase(const json& reply, const Case& asked) {
  Case executed = asked;
  if (reply.contains("case")) from_json(reply["case"], executed);
  // A worker that says null has no such size, and so cannot have applied the one that was asked.
  if (reply.contains("case") && reply["case"].value("seq", json(0)).is_null()) executed.seq.reset();
  const json wanted = WireCase(asked), given = executed;
  for (const auto& [key, value] : wanted.items()) {
    Require(given[key] == value, fmt::format("asked for {} {}, but the worker would run {:.200}",
                                             key, Dump(value), Dump(given[key])));
  }
  Require(executed.batch.value_or(1) > 0 && executed.seq.value_or(1) > 0,
          "the worker would run a batch or sequence length below 1");
  return executed;
}

}  // namespace

LoadReply ReadLoadReply(const json& reply, const Case& asked) {
  return Reading([&] {
    LoadReply read;
    Loaded& loaded = read.loaded;
    loaded.executed = ExecutedCase(reply, asked);
    loaded.compile_s = OptionalField<double>(reply, "compile_s");
    loaded.load_s = OptionalField<double>(reply, "load_s");
    loaded.parameters = OptionalField<long>(reply, "parameters");
    loaded.gflop = OptionalField<double>(reply, "gflop");
    loaded.bf16 = OptionalField<std::string>(reply, "bf16");
    loaded.workload = OptionalField<std::string>(reply, "workload").value_or("");
    if (auto phases = OptionalField<json>(reply, "compile_phases"))
      phases->get_to(loaded.compile_phases);
    if (auto versions = OptionalField<json>(reply, "versions"))
      loaded.versions = AsTexts(*versions);
    if (auto modules = OptionalField<json>(reply, "modules")) modules->get_to(read.modules);
    RequireTime("its load", loaded.load_s.value_or(0));
    RequireTime("its compile", loaded.compile_s.value_or(0));
    for (const auto& [phase, seconds] : loaded.compile_phases) RequireTime("a phase", seconds);
    Require(loaded.parameters.value_or(0) >= 0 && loaded.gflop.value_or(0) >= 0,
            "the worker gave a negative count of parameters or operations");
    return read;
  });
}

std::vector<double> ReadRunReply(const json& reply, int calls) {
  auto seconds = Reading([&] { return reply.at("seconds").get<std::vector<double>>(); });
  Require(std::ssize(seconds) == calls,
          fmt::format("the worker gave {} times for {} calls", seconds.size(), calls));
  for (const double time : seconds) RequireTime("a call", time, kShortestCallS);
  return seconds;
}

Accuracy ReadCheckReply(const json& reply) {
  return Reading([&] {
    Accuracy accuracy = reply.get<Accuracy>();
    accuracy.passed = reply.at("passed");
    for (size_t i = 0; i < accuracy.checks.size(); ++i) {
      Check& check = accuracy.checks[i];
      const bool is_past_limit = check.error && check.limit && *check.error > *check.limit;
      check.passed = OptionalField<bool>(reply["checks"][i], "passed").value_or(!is_past_limit);
      accuracy.passed &= check.passed;
    }
    return accuracy;
  });
}

std::vector<Operator> ReadProfileReply(const json& reply) {
  auto operators =
      Reading([&] { return OptionalField<std::vector<Operator>>(reply, "operators"); });
  if (!operators) return {};
  for (const Operator& op : *operators) RequireTime("an operator", op.seconds);
  return *std::move(operators);
}

bool ReadConsent(const json& reply, Status otherwise) {
  constexpr size_t kMaxReasonBytes = 1 << 14;
  if (reply.at("ok") == true) return true;
  const auto text = [&](const char* key) {
    return Reading([&] { return OptionalField<std::string>(reply, key); });
  };
  const std::string error = AsText(text("error").value_or("").substr(0, kMaxReasonBytes));
  if (error == "unsupported") return false;
  const Status named = Named<Status>(text("status").value_or("")).value_or(Status::kPass);
  CaseFailure failure(named == Status::kPass || named == Status::kSkipped ? otherwise : named,
                      error.empty() ? "no reason given" : error);
  failure.unknown_model = reply.value("unknown_model", json()) == true;
  throw failure;  // NOLINT(misc-throw-by-value-catch-by-reference)
}

std::map<std::string, std::string> AsTexts(const json& object) {
  std::map<std::string, std::string> texts;
  for (const auto& [key, value] : object.items()) {
    texts[key] = value.is_string() ? value.get<std::string>() : Dump(value);
  }
  return texts;
}

}  // namespace nightbench
