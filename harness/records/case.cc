#include "harness/records/case.h"

#include <fmt/format.h>

#include "harness/base/text.h"

namespace nightbench {

std::string Key(const Case& of) {
  std::string key = fmt::format("{} {} {} {}", of.model, of.backend, of.precision, of.shape);
  if (of.threads > 0) key += fmt::format(" t{}", of.threads);  // An imported file may not say.
  if (of.batch) key += fmt::format(" b{}", *of.batch);
  if (of.seq) key += fmt::format(" s{}", *of.seq);
  if (!of.weights.empty()) key += " weights=" + of.weights;
  if (!of.inputs.empty()) key += " inputs=" + of.inputs;
  for (const auto& [name, size] : of.dims) key += fmt::format(" {}={}", name, size);
  for (const auto& [name, range] : of.ranges)
    key += fmt::format(" {}={}:{}", name, range[0], range[1]);
  return key;
}

bool IsOnnxFile(const std::string& model) { return Lowercase(model).ends_with(".onnx"); }

bool SameModelAndMode(const Case& a, const Case& b) {
  return a.model == b.model && a.backend == b.backend && a.precision == b.precision;
}

}  // namespace nightbench
