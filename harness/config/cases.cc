#include "harness/config/cases.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "harness/base/text.h"
#include "harness/records/json.h"

namespace nightbench {
namespace {

const std::vector<std::string> kSharedKeys = {"cpus",       "node",      "smt",      "cores",
                                              "strict",     "timeout_s", "budget_s", "pair_s",
                                              "resolution", "calls"};

// Keys of a case whose lists multiply out.
const std::vector<std::string> kListKeys = {"models",  "backend", "precision", "shape",
                                            "threads", "batch",   "seq"};

constexpr size_t kMaxCaseBytes = size_t{128} << 20;

std::string IndexList(const Setting& setting) {
  std::vector<std::string> parts;
  for (const Setting& part : setting.Each()) parts.push_back(part.Label());
  return fmt::to_string(fmt::join(parts, ","));
}

void ReadSharedKeys(const Setting& from, Task& task) {
  if (auto value = from.Find("cpus")) task.placement.cpus = IndexList(*value);
  if (auto value = from.Find("node")) task.placement.nodes = IndexList(*value);
  if (auto value = from.Find("smt")) task.placement.smt = Lowercase(value->Label());
  if (auto value = from.Find("cores")) task.placement.cores = Lowercase(value->Label());
  if (auto value = from.Find("strict")) task.placement.strict = value->Flag();
  if (auto value = from.Find("timeout_s")) task.timeout_s = value->Seconds();
  if (auto value = from.Find("budget_s")) task.budget_s = value->Seconds();
  if (auto value = from.Find("pair_s")) task.pair_s = value->Seconds();
  if (auto value = from.Find("calls")) task.calls = value->Count(kMaxCalls);
  if (auto value = from.Find("resolution")) {
    task.resolution = value->Positive();
    if (!IsResolution(task.resolution)) value->Fail(kResolutionRange);
  }
}

std::string Precision(const Setting& value) { return value.Choice(kPrecisions); }
std::string Shape(const Setting& value) { return value.Choice(kShapes); }

std::string Model(const Setting& value) {
  value.RequireNoSecret();
  return IsOnnxFile(value.Label()) ? value.Path() : value.Label();
}

IntegerRange Range(const Setting& from) {
  const std::vector<Setting> ends = from.Each();
  const auto least = ends.size() == 2 ? ParseNumber<int>(ends[0].Text()) : std::nullopt;
  const auto most = ends.size() == 2 ? ParseNumber<int>(ends[1].Text()) : std::nullopt;
  if (!least || !most) from.Fail("expected the least and the most, such as [0, 999]");
  return {*least, *most};
}

// Every case gets its own copy of its group's settings, the build and its backends, so a small
// config could multiply out to fill any memory.
class CaseBudget {
 public:
  explicit CaseBudget(const Setting& top) {
    if (const auto backends = top.Find("backends")) {
      for (const auto& [name, backend] : backends->Entries())
        shared_bytes_ = std::max(shared_bytes_, backend.Footprint());
    }
    for (const std::string& key : WithSharedKeys({"build"})) {
      if (const auto value = top.Find(key)) shared_bytes_ += value->Footprint();
    }
  }

  void Spend(const Setting& group) {
    size_t cases = 1, bytes = shared_bytes_;
    for (const auto& [key, value] : group.Entries()) {
      if (std::ranges::count(kListKeys, key) == 0) {
        bytes += value.Footprint();
        continue;
      }
      const std::vector<Setting> values = value.Each();
      if (values.empty()) value.Fail("an empty list gives no case");
      bytes += value.Footprint() / values.size();
      cases *= values.size();
      if (cases_ + cases > kMaxCases) {
        value.Fail(fmt::format("the config gives more than {} cases", kMaxCases));
      }
    }
    cases_ += cases;
    bytes_ += cases * bytes;
    if (bytes_ > kMaxCaseBytes) {
      group.Fail(fmt::format("multiplied out, the cases take over {} MB", kMaxCaseBytes >> 20));
    }
  }

 private:
  size_t shared_bytes_ = 0;
  size_t cases_ = 0;
  size_t bytes_ = 0;
};

void ReadGroup(const Setting& from, const Task& defaults, std::vector<Request>& cases) {
  from.AllowKeys(
      WithSharedKeys({"models", "name", "except", "backend", "baseline", "precision", "shape",
                      "threads", "batch", "seq", "weights", "inputs", "dims", "ranges"}));
  from.Require("models");
  Request first{defaults, std::nullopt, /*from_config=*/true};
  ReadSharedKeys(from, first.task);
  if (auto value = from.Find("except")) {
    for (const Setting& selector : value->Each()) first.except.push_back(Model(selector));
  }
  if (auto value = from.Find("baseline")) first.against = value->Label();
  Case& subject = first.task.subject;
  if (auto value = from.Find("name")) {
    value->RequireNoSecret();
    if (from.Require("models").Each().size() > 1) value->Fail("it can name only one model");
    subject.name = value->Label();
  }
  if (auto value = from.Find("weights")) {
    subject.weights = value->ExistingPath();
    subject.weights_name = value->PathName();
  }
  if (auto value = from.Find("inputs")) {
    subject.inputs = value->ExistingPath();
    subject.inputs_name = value->PathName();
  }
  if (auto value = from.Find("dims")) {
    for (const auto& [name, size] : value->Entries()) subject.dims[name] = size.Count(kMaxSize);
  }
  if (auto value = from.Find("ranges")) {
    for (const auto& [name, range] : value->Entries()) subject.ranges[name] = Range(range);
  }

  std::vector<Request> product = {first};
  const auto multiply = [&](const char* key,
                            const std::function<void(const Setting&, Task&)>& set) {
    const auto list = from.Find(key);
    if (!list) return;
    const std::vector<Setting> values = list->Each();
    for (const Request& request : std::exchange(product, {})) {
      for (const Setting& value : values) set(value, product.emplace_back(request).task);
    }
  };
  multiply("models", [](auto& value, Task& task) {
    task.subject.model = Model(value);
    const bool is_file =
        IsOnnxFile(value.Label()) || value.Label().find(".py:") != std::string::npos;
    if (is_file && task.subject.name.empty()) task.subject.name = value.PathName();
  });
  multiply("backend", [](auto& value, Task& task) { task.subject.backend = value.Label(); });
  multiply("precision", [](auto& value, Task& task) { task.subject.precision = Precision(value); });
  multiply("shape", [](auto& value, Task& task) { task.subject.shape = Shape(value); });
  multiply("threads", [](auto& value, Task& task) {
    if (!value.IsWord("max")) task.placement.threads = value.Count(kMaxThreads);
  });
  multiply("batch", [](auto& value, Task& task) { task.subject.batch = value.Count(kMaxSize); });
  multiply("seq", [](auto& value, Task& task) { task.subject.seq = value.Count(kMaxSize); });
  cases.insert(cases.end(), product.begin(), product.end());
}

}  // namespace

std::vector<std::string> WithSharedKeys(std::vector<std::string> keys) {
  keys.insert(keys.end(), kSharedKeys.begin(), kSharedKeys.end());
  return keys;
}

std::vector<Request> ReadCases(const Setting& top) {
  Task defaults;
  ReadSharedKeys(top, defaults);
  std::vector<Request> cases;
  if (const auto groups = top.Find("cases")) {
    CaseBudget budget(top);
    for (const Setting& group : groups->Each()) {
      budget.Spend(group);
      ReadGroup(group, defaults, cases);
    }
  }
  return cases;
}

ExpectedFailure ReadExpectedFailure(const Setting& from) {
  from.AllowKeys(
      {"model", "backend", "precision", "shape", "threads", "batch", "seq", "status", "reason"});
  ExpectedFailure failure;
  failure.model = Model(from.Require("model"));
  if (auto value = from.Find("backend")) failure.backend = value->Label();
  if (auto value = from.Find("precision")) failure.precision = Precision(*value);
  if (auto value = from.Find("shape")) failure.shape = Shape(*value);
  if (auto value = from.Find("threads")) failure.threads = value->Count(kMaxThreads);
  if (auto value = from.Find("batch")) failure.batch = value->Count(kMaxSize);
  if (auto value = from.Find("seq")) failure.seq = value->Count(kMaxSize);
  if (auto value = from.Find("status")) {
    failure.status = Named<Status>(value->Choice(Names<Status>()));
  }
  if (auto value = from.Find("reason")) failure.reason = value->Text();
  return failure;
}

bool ExpectedFailure::Matches(const Row& row) const {
  const auto agrees = [](const auto& wanted, const auto& found) {
    return !wanted || wanted == found;
  };
  const Case& of = row.task.subject;
  return Failed(row) && (model == of.model || model == of.name) && agrees(backend, of.backend) &&
         agrees(precision, of.precision) && agrees(shape, of.shape) &&
         agrees(threads, of.threads) && agrees(batch, of.batch) && agrees(seq, of.seq) &&
         agrees(status, row.status);
}

}  // namespace nightbench
