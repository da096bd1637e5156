#include "engine/worker/session.h"

#include <fmt/ranges.h>
#include <xxhash.h>

#include <nlohmann/json.hpp>
#include <thread>

#include "engine/plan/execute.h"
#include "engine/verify/selftest.h"
#include "engine/worker/check.h"
#include "engine/worker/describe.h"
#include "engine/worker/instructions.h"
#include "engine/worker/timing.h"
#include "kernels/base/cpu.h"
#include "kernels/base/peak.h"
#include "kernels/onednn/primitives.h"
#include "models/builtin/builtin.h"
#include "models/inputs.h"

namespace nightbench::worker {
namespace {

const char* AmpLabel(engine::Backend backend) {
  return engine::HasNativeBf16(backend) ? "native" : "emulated";
}

// Covers what is computed, not how a release spells its graph: the model, weights and inputs.
std::string WorkloadHash(const Case& loaded, const engine::Graph& graph) {
  engine::NamedTensors tensors = loaded.inputs;
  for (engine::NodeId id = 0; !loaded.onnx && id < graph.size(); ++id) {
    const engine::Node& node = graph[id];
    if (node.Is(engine::kConstant) && !node.name.empty()) tensors[node.name] = node.constant;
  }
  std::string summary = loaded.onnx ? loaded.onnx->hash() : loaded.model->name;
  for (const auto& [name, tensor] : tensors) {
    summary +=
        fmt::format(" {}{}{}", name, tensor.shape(), XXH64(tensor.data<void>(), tensor.bytes(), 0));
  }
  return fmt::format("{:016x}", XXH64(summary.data(), summary.size(), 0));
}

Json ListModels() {
  const auto& builtins = models::BuiltinModels();
  std::vector<Json> list(builtins.size());
  // Every command that plans a case waits for this.
  const int threads = std::clamp<int>(static_cast<int>(std::thread::hardware_concurrency()), 1, 4);
  engine::ForEachOnThreads(std::ssize(builtins), threads, [&](int64_t index, int) {
    const models::Model& model = builtins[index];
    models::AbsentWeights shapes_only;
    models::ModelGraph built = models::BuildGraph(model, shapes_only);
    const engine::Sizes one = models::NominalSizes(model, 1, std::nullopt);
    list[index] = {{"name", model.name},
                   {"aliases", model.aliases},
                   {"suite", model.suite},
                   {"batch", model.batch},
                   {"seq", one.contains(models::kSeq) ? Json(one.at(models::kSeq)) : Json()},
                   {"parameters", built.parameters},
                   {"gflop", models::CountGflop(std::move(built.graph), one)}};
  });
  return {{"models", list}};
}

Json SelfTest() {
  Json kernels = Json::array();
  bool passed = true;
  for (const engine::TrialResult& result : engine::RunSelfTest()) {
    passed = passed && result.passed();
    kernels.push_back({{"name", result.name},
                       {"target", result.target},
                       {"error", result.error},
                       {"limit", result.limit},
                       {"passed", result.passed()}});
  }
  return {{"passed", passed}, {"kernels", kernels}, {"bf16", AmpLabel(engine::Backend::kCompiled)}};
}

Json Failure(const std::string& error, const char* status) {
  return {{"ok", false}, {"error", error}, {"status", status}};
}

}  // namespace

Json Session::Answer(const std::string& line) {
  loading_ = false;
  try {
    Json reply{{"ok", true}};
    reply.update(Dispatch(Json::parse(line)));
    return reply;
  } catch (const UnknownModel& error) {
    Json reply = Failure(error.what(), "model_fail_to_load");
    reply["unknown_model"] = true;
    return reply;
  } catch (const engine::DynamicSpecialized& error) {
    return Failure(error.what(), "dynamic_specialized");
  } catch (const DoesNotFit& error) {
    return Failure(error.what(), "oom");
  } catch (const std::bad_alloc&) {
    return Failure("the case does not fit in memory", "oom");
  } catch (const std::exception& error) {
    return Failure(error.what(), loading_ ? "model_fail_to_load" : "fail_to_run");
  }
}

Json Session::Dispatch(const Json& request) {
  const auto op = request.at("op").get<std::string>();
  if (op == "models") return ListModels();
  if (op == "describe") return DescribeOnnx(Case(request));
  if (op == "operators") return ListOnnxOperators();
  if (op == "selftest") return SelfTest();
  if (op == "bf16") return {{"bf16", AmpLabel(engine::Backend::kOneDnn)}};
  if (op == "peak") return {{"gflops", kernels::MeasurePeakGflops(request.value("threads", 1))}};
  if (op == "load") return Load(request);
  static const std::map<std::string, Json (Session::*)(const Json&)> kNeedACase = {
      {"run", &Session::Run},
      {"check", &Session::Check},
      {"profile", &Session::Profile},
      {"save_outputs", &Session::SaveOutputs}};
  const auto handler = kNeedACase.find(op);
  if (handler == kNeedACase.end()) return {{"ok", false}, {"error", "unsupported"}};
  if (!program_) throw std::logic_error(op + " needs a loaded case");
  return (this->*handler->second)(request);
}

Json Session::Load(const Json& request) {
  program_.reset();
  loading_ = true;
  const double opening_s = Time([&] { case_.emplace(request); });
  Case& loaded = *case_;
  if (loaded.options.backend != engine::Backend::kCompiled || kernels::onednn::HasAmx())
    kernels::onednn::RequireUsable(loaded.options.threads);
  models::ModelGraph built;
  const double building_s =
      Time([&] { built = loaded.Prepare(request.value("will_check", false)); });
  loaded.MakeInputs();
  Json reply{{"case", loaded.ToJson()},
             {"parameters", built.parameters},
             {"gflop", models::CountGflop(built.graph, loaded.sizes)},
             {"bf16", loaded.is_amp() ? Json(AmpLabel(loaded.options.backend)) : Json()},
             {"workload", WorkloadHash(loaded, built.graph)},
             {"versions",
              {{"onednn", kernels::onednn::Version()},
               {"onednn_isa", kernels::onednn::IsaName()},
               {"highway", kernels::HighwayVersion()},
               {"highway_isa", kernels::TargetName()}}}};
  loading_ = false;
  const auto instructions = CountInstructions(request.value("count_instructions", false), [&] {
    reply["compile_s"] =
        Time([&] { program_.emplace(std::move(built.graph), loaded.sizes, loaded.options); });
  });
  reply["load_s"] = opening_s + building_s + reply["compile_s"].get<double>();
  loaded.RequireRoomFor(*program_);
  if (instructions) reply["compile_instructions"] = *instructions;
  for (const auto& [phase, seconds] : program_->phases()) reply["compile_phases"][phase] = seconds;
  return reply;
}

Json Session::Run(const Json& request) {
  Json seconds = Json::array();
  for (auto calls = request.value<int64_t>("calls", 1); calls > 0; --calls) {
    seconds.push_back(Time([&] { WithPlantedWork([&] { program_->Run(case_->inputs); }); }));
  }
  return {{"seconds", seconds}};
}

Json Session::Check(const Json&) { return CheckAccuracy(*case_, *program_); }

Json Session::Profile(const Json& request) {
  Json operators = Json::array();
  for (const auto& profile :
       program_->Profile(case_->inputs, std::max(1, request.value("calls", 1)))) {
    operators.push_back({{"name", profile.name},
                         {"op", profile.op},
                         {"implementation", profile.implementation},
                         {"shape", fmt::format("{}", fmt::join(profile.shape, "x"))},
                         {"seconds", profile.seconds},
                         {"gflop", profile.flops / 1e9}});
  }
  return {{"operators", operators}};
}

Json Session::SaveOutputs(const Json& request) {
  models::WriteSafetensors(request.at("path").get<std::string>(), program_->Run(case_->inputs));
  return Json::object();
}

}  // namespace nightbench::worker
