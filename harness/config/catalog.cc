#include "harness/config/catalog.h"

#include <fnmatch.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include <fmt/format.h>
#include <spdlog/spdlog.h>
#include "harness/base/error.h"
#include "harness/base/text.h"
#include "harness/host/memory.h"
#include "harness/process/capture.h"
#include "harness/process/worker.h"
#include "harness/records/fields.h"
#include "harness/records/json.h"

namespace nightbench {
namespace {

using nlohmann::json;

json AskNativeWorker(const BuildSpec& build, const json& request, Seconds timeout) {
  const Program program = ResolveProgram(BuiltInBackends().at("compiled"), build);
  WorkerSpec spec = {program.command, program.environment, program.folder, {}, {}};
  spec.secrets = program.secrets;
  Worker worker(spec);
  return worker.Request(request, timeout);
}

}  // namespace

std::vector<ModelInfo> ReadModelsReply(const json& reply) {
  std::vector<ModelInfo> models;
  for (const json& entry : reply.at("models")) {
    ModelInfo& model = models.emplace_back();
    entry.at("name").get_to(model.name);
    model.aliases = entry.value("aliases", model.aliases);
    model.suite = entry.value("suite", "");
    model.batch = OptionalField<int>(entry, "batch").value_or(1);
    model.seq = OptionalField<int>(entry, "seq");
    model.parameters = OptionalField<long>(entry, "parameters").value_or(0);
    model.gflop = entry.value("gflop", 0.0);
  }
  return models;
}

OnnxInfo ReadDescribeReply(const json& reply, const Case& subject) {
  if (reply.at("ok") != true) {
    std::string error = AsText(reply.value("error", ""));
    if (error.empty()) error = "the worker gave no reason for refusing " + subject.model;
    if (reply.value("status", "") == "oom") return {subject, 0, "", error};
    throw UsageError(error);
  }
  OnnxInfo info{subject, reply.value("gflop", 0.0), reply.value("unsupported", ""), ""};
  info.subject.seq.reset();
  from_json({{"batch", reply.at("case").at("batch")},
             {"seq", reply.at("case").at("seq")},
             {"model_hash", reply.at("model_hash")},
             {"feeds", reply.at("feeds")}},
            info.subject);
  return info;
}

OnnxInfo DescribeOnnx(const BuildSpec& build, const Case& subject) {
  constexpr Seconds kTimeout(600);
  const json request = {
      {"op", "describe"}, {"case", WireCase(subject)}, {"memory_mb", AvailableMemoryMb({})}};
  try {
    OnnxInfo info = ReadDescribeReply(AskNativeWorker(build, request, kTimeout), subject);
    if (info.unsupported.empty()) return info;
  } catch (const Interrupted&) {
    throw;
  } catch (const std::exception& error) {
    spdlog::debug("asking the installed worker about {}: {}", subject.model, error.what());
  }
  try {
    return ReadDescribeReply(AskNativeWorker({}, request, kTimeout), subject);
  } catch (const WorkerFailure& failure) {
    throw UsageError(fmt::format("{} cannot be read: {}", subject.model, failure.what()));
  }
}

std::vector<ModelInfo> ListModels(const BuildSpec& build) {
  constexpr Seconds kTimeout(60);
  std::string problem;
  for (const BuildSpec& asked : {build, BuildSpec()}) {
    try {
      return ReadModelsReply(AskNativeWorker(asked, {{"op", "models"}}, kTimeout));
    } catch (const WorkerFailure& failure) {
      if (problem.empty()) problem = failure.what();
    } catch (const json::exception& error) {
      if (problem.empty()) problem = error.what();
    }
  }
  throw HarnessError("the native worker did not list its models: " + problem);
}

const ModelInfo& FindModel(const std::vector<ModelInfo>& models, const std::string& name) {
  std::vector<std::string> known;
  for (const ModelInfo& model : models) {
    if (model.name == name || std::ranges::count(model.aliases, name) > 0) return model;
    known.push_back(model.name);
    known.insert(known.end(), model.aliases.begin(), model.aliases.end());
  }
  throw UsageError(UnknownName("model", name, known));
}

std::vector<std::string> SelectModels(const std::vector<ModelInfo>& models,
                                      const std::string& selector) {
  std::vector<std::string> selected;
  std::vector<std::string> known;
  for (const ModelInfo& model : models) {
    std::vector<std::string> names = model.aliases;
    names.push_back(model.name);
    const auto matches = [&](const std::string& name) {
      return fnmatch(selector.c_str(), name.c_str(), 0) == 0;
    };
    if (model.suite == selector || std::ranges::any_of(names, matches))
      selected.push_back(model.name);
    known.insert(known.end(), names.begin(), names.end());
    if (std::ranges::count(known, model.suite) == 0) known.push_back(model.suite);
  }
  if (!selected.empty()) return selected;
  throw UsageError(selector.find_first_of("*?[") == std::string::npos
                       ? UnknownName("model", selector, known)
                       : "no model matches the pattern '" + selector + "'");
}

}  // namespace nightbench
