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
using engine::Precision;

constexpr int64_t kMaxSize = 1 << 20;

const std::map<std::string, Backend> kBackends = {
    {"eager", Backend::kEager}, {"compiled", Backend::kCompiled}, {"onednn", Backend::kOneDnn}};
const std::map<std::string, Precision> kPrecisions = {{"fp32", Precision::kFp32},
                                                      {"amp", Precision::kBf16}};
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

std::unique_ptr<models::OnnxModel> ReadOnnx(const Json& request, MemoryBudget memory) {
  const auto path = request.at("model").get<std::string>();
  if (!models::IsOnnxPath(path)) return nullptr;
  if (Optional<std::string>(request, "weights"))
    throw InvalidModel("an ONNX model has its own weights");
  models::OnnxSettings settings{.batch = Count(request, models::kBatch, kMaxSize),
                                .seq = Count(request, models::kSeq, kMaxSize)};
  const Json dims = Optional<Json>(request, "dims").value_or(Json::object());
  for (const auto& dim : dims.items())
    settings.dims[dim.key()] = Count(dims, dim.key().c_str(), kMaxSize).value();
  settings.ranges =
      Optional<decltype(settings.ranges)>(request, "ranges").value_or(settings.ranges);
  if (const auto inputs = Optional<std::string>(request, "inputs")) {
    settings.shapes = models::SafetensorsFile(*inputs).Shapes();
  }
  settings.reserve = [memory](double bytes) { memory.Require(bytes, "to read the model"); };
  return std::make_unique<models::OnnxModel>(path, settings);
}

// The symbol that `seq` stands for.
std::string SequenceOf(const Case& loaded) {
  return loaded.onnx ? loaded.onnx->SequenceSymbol().value_or("") : models::kSeq;
}

}  // namespace

Case::Case(const Json& whole_request)
    : Case(whole_request.at("case"), Optional<double>(whole_request, "memory_mb")) {}

Case::Case(const Json& request, std::optional<double> memory_mb)
    : memory(memory_mb),
      onnx(ReadOnnx(request, memory)),
      model(onnx ? &onnx->model() : ModelNamed(request.at("model").get<std::string>())),
      backend(Optional<std::string>(request, "backend").value_or("compiled")),
      options{.backend = OneOf(kBackends, "backend", backend),
              .precision = OneOf(kPrecisions, "precision", request.value("precision", "fp32")),
              .dynamic = OneOf(kIsDynamic, "shape", request.value("shape", "static")),
              .threads = static_cast<int>(Count(request, "threads", 4096).value_or(1))},
      weights_path(Optional<std::string>(request, "weights")) {
  const std::optional<int64_t> batch = Count(request, models::kBatch, kMaxSize);
  const std::optional<int64_t> seq = Count(request, models::kSeq, kMaxSize);
  const std::optional<std::string> inputs_path = Optional<std::string>(request, "inputs");
  if (!inputs_path) {
    sizes = onnx ? onnx->nominal() : models::NominalSizes(*model, batch, seq);
    return;
  }
  memory.Require(models::SafetensorsFile(*inputs_path).StoredBytes(), "to read the inputs");
  inputs = models::ReadInputs(*model, *inputs_path);
  sizes = models::GraphOfInputs(*model).SizesOf(inputs);
  if (onnx && !request.value("dims", Json()).empty())
    throw InvalidModel(*inputs_path + " sets the dimensions, so dims cannot");
  for (const auto& [symbol, asked] :
       {std::pair(std::string(models::kBatch), batch), std::pair(SequenceOf(*this), seq)}) {
    if (!asked || !sizes.contains(symbol) || *asked == sizes.at(symbol)) continue;
    throw InvalidModel(fmt::format("{} has {} {}, but {} was asked for", *inputs_path, symbol,
                                   sizes.at(symbol), *asked));
  }
}

models::ModelGraph Case::Prepare(bool will_check) {
  // An imported graph has its weights already. A built-in one can be sized without them.
  models::RequireAllowed(*model, sizes);
  models::AbsentWeights shapes_only;
  models::ModelGraph built = onnx ? BuildGraph() : models::BuildGraph(*model, shapes_only);
  const Footprint footprint(built.graph, sizes);
  memory.Require(footprint.ToRun(options.backend), "to run");
  if (will_check) memory.Require(footprint.ToCheck(), "to check its accuracy");
  // Packed for AMP, weights take half the room.
  resident_bytes_ = footprint.inputs + footprint.outputs + footprint.weights / (is_amp() ? 2 : 1);
  return onnx ? std::move(built) : BuildGraph();
}

void Case::MakeInputs() {
  if (inputs.empty()) inputs = models::SeededInputs(*model, sizes);
}

void Case::RequireRoomFor(const engine::Program& program) const {
  memory.Require(resident_bytes_ + program.workspace_bytes(), "to run");
}

models::ModelGraph Case::BuildGraph() const {
  if (onnx) return onnx->Import(sizes, options.dynamic);
  if (weights_path) {
    models::CheckpointWeights checkpoint(*weights_path);
    return models::BuildGraph(*model, checkpoint);
  }
  models::SeededWeights seeded;
  return models::BuildGraph(*model, seeded);
}

Json Case::ToJson() const {
  const std::string seq = SequenceOf(*this);
  return {{"model", model->name},
          {"backend", backend},
          {"precision", is_amp() ? "amp" : "fp32"},
          {"shape", options.dynamic ? "dynamic" : "static"},
          {"threads", options.threads},
          {"batch", sizes.contains(models::kBatch) ? sizes.at(models::kBatch) : model->batch},
          {"seq", sizes.contains(seq) ? Json(sizes.at(seq)) : Json()}};
}

}  // namespace nightbench::worker
