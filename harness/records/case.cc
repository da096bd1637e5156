#include "harness/records/case.h"

#include <fmt/format.h>

#include <algorithm>

#include "harness/base/text.h"

namespace nightbench {

std::string Key(const Case& of) {
  std::string key = fmt::format("{} {} {} {}", NameOf(of), of.backend, of.precision, of.shape);
  if (of.threads > 0) key += fmt::format(" t{}", of.threads);  // An imported file may not say.
  if (of.batch) key += fmt::format(" b{}", *of.batch);
  if (of.seq) key += fmt::format(" s{}", *of.seq);
  if (!of.weights.empty())
    key += " weights=" + (of.weights_name.empty() ? of.weights : of.weights_name);
  if (!of.inputs.empty()) key += " inputs=" + (of.inputs_name.empty() ? of.inputs : of.inputs_name);
  for (const auto& [name, size] : of.dims) key += fmt::format(" {}={}", name, size);
  for (const auto& [name, range] : of.ranges)
    key += fmt::format(" {}={}:{}", name, range[0], range[1]);
  return key;
}

bool IsOnnxFile(const std::string& model) { return Lowercase(model).ends_with(".onnx"); }

bool SameInputShapes(const Case& a, const Case& b) {
  const auto timed_shapes = [](const Case& of) {
    std::vector<std::vector<long>> shapes;
    for (const Feed& feed : of.feeds) {
      if (!feed.shapes.empty()) shapes.push_back(feed.shapes.front());
    }
    std::ranges::sort(shapes);
    return shapes;
  };
  return a.batch == b.batch && a.seq == b.seq && timed_shapes(a) == timed_shapes(b);
}

bool IsRenamed(const Case& before, const Case& now) {
  Case renamed = before;
  for (const auto& [path, name] : {std::pair(&Case::model, &Case::name),
                                   {&Case::weights, &Case::weights_name},
                                   {&Case::inputs, &Case::inputs_name}}) {
    const bool has_moved = !(now.*name).empty() && (before.*path).ends_with("/" + now.*name);
    if (before.*path != now.*path && !has_moved) continue;
    renamed.*path = now.*path;
    renamed.*name = now.*name;
  }
  return Key(renamed) == Key(now);
}

bool SameModelAndMode(const Case& a, const Case& b) {
  return NameOf(a) == NameOf(b) && a.backend == b.backend && a.precision == b.precision;
}

}  // namespace nightbench
