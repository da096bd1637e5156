#include "engine/verify/choices.h"

#include <cmath>
#include <span>

#include "engine/ops/ops.h"

namespace nightbench::engine {
namespace {

constexpr const char* kPrefix = "choice:";

std::vector<NodeId> ChoicesOf(const Graph& graph) {
  std::vector<NodeId> choices;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph[id].attributes.contains(kIsChoice)) choices.push_back(id);
  }
  return choices;
}

std::span<const float> ValuesIn(const Tensor& tensor) {
  return {tensor.data<float>(), static_cast<size_t>(tensor.elements())};
}

std::span<const double> ValuesIn(const Array& array) { return array.values; }

template <class T>
double Shortfall(std::span<const T> scores, const Tensor& picks) {
  constexpr double kFailed = std::numeric_limits<double>::infinity();
  const int64_t options = std::ssize(scores) / picks.elements();
  double squares = 0;
  double worst = 0;
  for (int64_t row = 0; row < picks.elements(); ++row) {
    const std::span<const T> own = scores.subspan(row * options, options);
    const int64_t pick = picks.data<int64_t>()[row];
    if (pick < 0 || pick >= options) return kFailed;
    worst = std::max<double>(worst, std::ranges::max(own) - own[pick]);
    for (const double score : own) squares += score * score;
  }
  if (!std::isfinite(squares)) return kFailed;
  return worst == 0 ? 0 : worst / std::sqrt(squares / scores.size());
}

template <class Outputs>
double Extract(Outputs& outputs, const NamedTensors& inputs) {
  double worst = 0;
  for (const auto& [name, picks] : inputs) {
    if (!name.starts_with(kPrefix)) continue;
    worst = std::max(worst, Shortfall(ValuesIn(outputs.at(name)), picks));
    outputs.erase(name);
  }
  return worst;
}

}  // namespace

bool MakesChoices(const Graph& graph) { return !ChoicesOf(graph).empty(); }

Graph ShowChoices(Graph graph) {
  for (const NodeId id : ChoicesOf(graph)) graph.AddOutput(kPrefix + graph[id].name, id);
  return graph;
}

Graph TakeChoices(Graph graph) {
  for (const NodeId id : ChoicesOf(graph)) {
    const std::string name = kPrefix + graph[id].name;
    graph.AddOutput(name, graph[id].input(0));
    const NodeId given = graph.AddInput(name, DType::kInt64, graph[id].type.shape);
    graph.Replace(id, {&kIdentity, name, {given}});
  }
  graph.Prune();
  return graph;
}

double ExtractShortfall(NamedTensors& outputs, const NamedTensors& inputs) {
  return Extract(outputs, inputs);
}

double ExtractShortfall(NamedArrays& outputs, const NamedTensors& inputs) {
  return Extract(outputs, inputs);
}

}  // namespace nightbench::engine
