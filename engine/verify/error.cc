#include "engine/verify/error.h"

#include <cmath>

namespace nightbench::engine {
namespace {

constexpr double kFailed = std::numeric_limits<double>::infinity();

template <class Visit>
Errors WithElements(const Tensor& tensor, const Visit& visit) {
  return tensor.dtype == DType::kFloat32 ? visit(tensor.data<float>())
                                         : visit(tensor.data<int64_t>());
}

template <class Visit>
Errors WithElements(const Array& array, const Visit& visit) {
  return visit(array.values.data());
}

const Shape& ShapeOf(const Tensor& tensor) { return tensor.shape(); }
const Shape& ShapeOf(const Array& array) { return array.shape; }

struct Squares {
  double error = 0;
  double reference = 0;
};

double Ratio(Squares squares) {
  const double ratio = squares.error == 0 ? 0 : std::sqrt(squares.error / squares.reference);
  return std::isnan(ratio) ? kFailed : ratio;
}

template <class Actual, class Expected>
Squares SumSquares(const Actual* actual, const Expected* expected, int64_t count) {
  Squares sums;
  for (int64_t i = 0; i < count; ++i) {
    const auto value = static_cast<double>(expected[i]);
    // A masked logit agrees. An overflow to plus infinity never does.
    if (std::isinf(value) && value < 0 && actual[i] == value) continue;
    sums.error += (actual[i] - value) * (actual[i] - value);
    sums.reference += value * value;
  }
  return sums;
}

// A sample may lie near zero by chance, as one logit often does, and rounding then looks large. So
// one of few elements is held to at least the median sample's size, and others to a hundredth of
// it.
Errors Judge(std::vector<Squares> samples, int64_t sample_size) {
  constexpr int64_t kFewElements = 16;
  Squares all;
  for (const Squares& sample : samples)
    all = {all.error + sample.error, all.reference + sample.reference};
  Errors errors{Ratio(all), Ratio(all)};
  if (errors.overall == kFailed) return errors;
  std::ranges::sort(samples, {}, &Squares::reference);
  const auto nonzero = std::ranges::upper_bound(samples, 0.0, {}, &Squares::reference);
  if (nonzero == samples.end()) return errors;
  const double least = nonzero[(samples.end() - nonzero - 1) / 2].reference *
                       (sample_size < kFewElements ? 1 : 1e-4);
  for (const Squares& sample : samples)
    errors.by_sample =
        std::max(errors.by_sample, Ratio({sample.error, std::max(sample.reference, least)}));
  return errors;
}

template <class References>
Errors WorstErrors(const NamedTensors& results, const References& references) {
  Errors worst;
  for (const auto& [name, reference] : references) {
    const auto result = results.find(name);
    const Shape& shape = ShapeOf(reference);
    if (result == results.end() || result->second.shape() != shape) return {kFailed, kFailed};
    if (Elements(shape) == 0) continue;
    std::vector<Squares> samples(shape.empty() ? 1 : shape[0]);
    const int64_t size = Elements(shape) / std::ssize(samples);
    const Errors errors = WithElements(result->second, [&](const auto* actual) {
      return WithElements(reference, [&](const auto* expected) {
        for (int64_t i = 0; i < std::ssize(samples); ++i)
          samples[i] = SumSquares(actual + i * size, expected + i * size, size);
        return Judge(std::move(samples), size);
      });
    });
    worst = {std::max(worst.overall, errors.overall), std::max(worst.by_sample, errors.by_sample)};
  }
  return worst;
}

}  // namespace

Errors MeasureErrors(const NamedTensors& results, const NamedTensors& references) {
  return WorstErrors(results, references);
}

Errors MeasureErrors(const NamedTensors& results, const NamedArrays& references) {
  return WorstErrors(results, references);
}

}  // namespace nightbench::engine
