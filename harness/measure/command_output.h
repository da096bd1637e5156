#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace nightbench {

// What a benchmark said of one run.
struct Printed {
  double latency_ms = 0;  // Above 0.
  std::optional<double> compile_s;
  std::optional<double> peak_rss_mb;
  std::optional<int> batch;
  std::optional<bool> passed;
  std::string workload;
};

// Reads the last line that is a JSON object with a latency, or a row of upstream's performance CSV.
// Throws std::invalid_argument if there is none, or if it tells of a failure.
Printed ReadBenchmarkOutput(std::string_view output);

}  // namespace nightbench
