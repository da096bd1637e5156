#include "harness/config/catalog.h"

#include <fnmatch.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "harness/base/error.h"
#include "harness/base/text.h"
#include "harness/process/worker.h"
#include "harness/records/json.h"

namespace nightbench {
namespace {

std::vector<ModelInfo> AskForModels(const Program& program) {
  constexpr Seconds kTimeout(60);
  Worker worker({program.command, program.environment, program.folder, {}, {}});
  nlohmann::json reply = worker.Request({{"op", "models"}}, kTimeout);
  std::vector<ModelInfo> models;
  for (nlohmann::json& entry : reply.at("models")) {
    ModelInfo& model = models.emplace_back();
    entry.at("name").get_to(model.name);
    entry.at("batch").get_to(model.batch);
    model.aliases = entry.value("aliases", model.aliases);
    model.suite = entry.value("suite", "");
    model.parameters = entry.value("parameters", 0L);
    model.gflop = entry.value("gflop", 0.0);
    if (!entry["seq"].is_null()) model.seq = entry["seq"].get<int>();
  }
  return models;
}

nlohmann::json AskAbout(const Case& subject, const BuildSpec& build) {
  constexpr Seconds kTimeout(600);
  const Program program = ResolveProgram(BuiltInBackends().at("compiled"), build);
  Worker worker({program.command, program.environment, program.folder, {}, {}});
  return worker.Request({{"op", "describe"}, {"case", WireCase(subject)}}, kTimeout);
}

}  // namespace

OnnxInfo DescribeOnnx(const BuildSpec& build, const Case& subject) {
  nlohmann::json reply;
  std::string crash;
  for (const BuildSpec& asked : {build, BuildSpec()}) {
    try {
      reply = AskAbout(subject, asked);
      if (reply["ok"] == true && !reply.contains("unsupported")) break;
    } catch (const WorkerFailure& failure) {
      crash = failure.what();
    }
  }
  if (reply.is_null())
    throw HarnessError("the native worker did not describe " + subject.model + ": " + crash);
  if (reply["ok"] != true) throw UsageError(reply.value("error", ""));
  OnnxInfo info{subject, reply.value("gflop", 0.0), reply.value("unsupported", "")};
  info.subject.seq.reset();
  from_json({{"batch", reply["case"]["batch"]},
             {"seq", reply["case"]["seq"]},
             {"model_hash", reply["model_hash"]},
             {"feeds", reply["feeds"]}},
            info.subject);
  return info;
}

std::vector<ModelInfo> ListModels(const BuildSpec& build) {
  const Backend native = BuiltInBackends().at("compiled");
  std::string problem;
  for (const Program& program : {ResolveProgram(native, build), ResolveProgram(native, {})}) {
    try {
      return AskForModels(program);
    } catch (const WorkerFailure& failure) {
      if (problem.empty()) problem = failure.what();
    } catch (const nlohmann::json::exception& error) {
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
