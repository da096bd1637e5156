#include "engine/worker/case.h"

#include <fmt/ranges.h>

#include <nlohmann/json.hpp>
#include <ranges>

#include "models/builtin/builtin.h"
#include "models/inputs.h"

namespace nightbench::worker {
namespace {

using engine::Backend;
using engine::InvalidModel;

const std::map<std::string, Backend> kBackends = {
    {"eager", Backend::kEager}, {"compiled", Backend::kCompiled}, {"onednn", Backend::kOneDnn}};
const std::map<std::string, bool> kIsAmp = {{"fp32", false}, {"amp", true}};
const std::map<std::string, bool> kIsDynamic = {{"static", false}, {"dynamic", true}};

template <class T>
std::optional<T> Optional(const Json& request, const char* key) {
  const auto found = request.find(key);
  return found == request.end() || found->is_null() ? std::nullopt : std::optional(found->get<T>());
}

template <class T>
T OneOf(const std::map<std::string, T>& choices, const char* key, const std::string& value) {
  if (const auto found = choices.find(value); found != choices.end()) return found->second;
  throw InvalidModel(fmt::format("{} must be {}, not {}", key,
                                 fmt::join(std::views::keys(choices), " or "), value));
}

std::optional<int64_t> Count(const Json& request, const char* key, int64_t most) {
  const std::optional<int64_t> count = Optional<int64_t>(request, key);
  if (count && (*count < 1 || *count > most)) {
    throw InvalidModel(fmt::format("{} must be from 1 to {}, not {}", key, most, *count));
  }
  return count;
}

const models::Model* ModelNamed(const std::string& name) {
  if (const models::Model* model = models::FindBuiltin(name)) return model;
  throw UnknownModel("there is no model named " + name);
}

}  // namespace

Case::Case(const Json& request)
    : model(ModelNamed(request.at("model").get<std::string>())),
      backend(Optional<std::string>(request, "backend").value_or("compiled")),
      options{.backend = OneOf(kBackends, "backend", backend),
              .amp = OneOf(kIsAmp, "precision", request.value("precision", "fp32")),
              .dynamic = OneOf(kIsDynamic, "shape", request.value("shape", "static")),
              .threads = static_cast<int>(Count(request, "threads", 4096).value_or(1))},
      weights_path(Optional<std::string>(request, "weights")) {
  const std::optional<int64_t> batch = Count(request, models::kBatch, 1 << 20);
  const std::optional<int64_t> seq = Count(request, models::kSeq, 1 << 20);
  const std::optional<std::string> inputs_path = Optional<std::string>(request, "inputs");
  if (!inputs_path) {
    sizes = models::NominalSizes(*model, batch, seq);
    inputs = models::SeededInputs(*model, sizes);
    return;
  }
  inputs = models::ReadInputs(*model, *inputs_path);
  models::AbsentWeights shapes_only;
  sizes = models::BuildGraph(*model, shapes_only).graph.SizesOf(inputs);
  for (const auto& [symbol, asked] :
       {std::pair(models::kBatch, batch), std::pair(models::kSeq, seq)}) {
    if (!asked || !sizes.contains(symbol) || *asked == sizes.at(symbol)) continue;
    throw InvalidModel(fmt::format("{} has {} {}, but {} was asked for", *inputs_path, symbol,
                                   sizes.at(symbol), *asked));
  }
}

models::ModelGraph Case::BuildGraph() const {
  models::RequireAllowed(*model, sizes);
  if (weights_path) {
    models::CheckpointWeights checkpoint(*weights_path);
    return models::BuildGraph(*model, checkpoint);
  }
  models::SeededWeights seeded;
  return models::BuildGraph(*model, seeded);
}

Json Case::ToJson() const {
  return {{"model", model->name},
          {"backend", backend},
          {"precision", options.amp ? "amp" : "fp32"},
          {"shape", options.dynamic ? "dynamic" : "static"},
          {"threads", options.threads},
          {"batch", sizes.at(models::kBatch)},
          {"seq", sizes.contains(models::kSeq) ? Json(sizes.at(models::kSeq)) : Json()}};
}

}  // namespace nightbench::worker
