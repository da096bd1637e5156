#include "engine/verify/error.h"

#include <cmath>

namespace nightbench::engine {
namespace {

constexpr double kFailed = std::numeric_limits<double>::infinity();

template <class Visit>
double WithElements(const Tensor& tensor, const Visit& visit) {
  return tensor.dtype == DType::kFloat32 ? visit(tensor.data<float>())
                                         : visit(tensor.data<int64_t>());
}

template <class Visit>
double WithElements(const Array& array, const Visit& visit) {
  return visit(array.values.data());
}

const Shape& ShapeOf(const Tensor& tensor) { return tensor.shape(); }
const Shape& ShapeOf(const Array& array) { return array.shape; }

template <class References>
double WorstError(const NamedTensors& results, const References& references) {
  double worst = 0;
  for (const auto& [name, reference] : references) {
    const auto result = results.find(name);
    if (result == results.end() || result->second.shape() != ShapeOf(reference)) return kFailed;
    const int64_t count = result->second.elements();
    const double error = WithElements(result->second, [&](const auto* actual) {
      return WithElements(reference, [&](const auto* expected) {
        double squared_error = 0;
        double squared_reference = 0;
        for (int64_t i = 0; i < count; ++i) {
          const auto value = static_cast<double>(expected[i]);
          // A masked logit agrees. An overflow to plus infinity never does.
          if (std::isinf(value) && value < 0 && actual[i] == value) continue;
          squared_error += (actual[i] - value) * (actual[i] - value);
          squared_reference += value * value;
        }
        return squared_error == 0 ? 0 : std::sqrt(squared_error / squared_reference);
      });
    });
    if (std::isnan(error)) return kFailed;
    worst = std::max(worst, error);
  }
  return worst;
}

}  // namespace

double RelativeError(const NamedTensors& results, const NamedTensors& references) {
  return WorstError(results, references);
}

double RelativeError(const NamedTensors& results, const NamedArrays& references) {
  return WorstError(results, references);
}

}  // namespace nightbench::engine
