#include "harness/report/trace.h"

#include "harness/statistics/change_points.h"

namespace nightbench {

Trace TraceOf(std::span<const Point> points, Metric metric) {
  Trace trace;
  std::vector<double> known;
  std::vector<size_t> places;
  for (size_t i = 0; i < points.size(); ++i) {
    const auto value = trace.values.emplace_back(points[i].figures[metric]);
    if (!value) continue;
    if (!places.empty()) {
      const Point& before = points[places.back()];
      if (points[i].build != before.build) trace.builds.push_back(i);
      if (points[i].host != before.host) trace.hosts.push_back(i);
    }
    known.push_back(*value);
    places.push_back(i);
  }
  const Trend trend = FindTrend(known);
  for (size_t step : trend.steps) trace.steps.push_back(places[step]);
  trace.slope = trend.slope;
  return trace;
}

}  // namespace nightbench
