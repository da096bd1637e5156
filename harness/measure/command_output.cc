#include "harness/measure/command_output.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "harness/base/text.h"
#include "harness/records/fields.h"
#include "harness/upstream/formats.h"

namespace nightbench {
namespace {

using nlohmann::json;

constexpr size_t kLongestLine = 1 << 16;

template <typename T>
std::optional<T> Field(const json& object, const char* key) {
  try {
    return OptionalField<T>(object, key);
  } catch (const json::exception&) {
    throw std::invalid_argument(std::string("its JSON has the wrong type of ") + key);
  }
}

std::optional<Printed> FromJson(std::string_view line) {
  const json object = json::parse(line, nullptr, /*allow_exceptions=*/false);
  if (!object.contains("latency_ms")) return std::nullopt;
  return Printed{Field<double>(object, "latency_ms").value_or(0),
                 Field<double>(object, "compile_s"),
                 Field<double>(object, "peak_rss_mb"),
                 Field<int>(object, "batch"),
                 Field<bool>(object, "passed"),
                 Field<std::string>(object, "workload").value_or("")};
}

Printed FromCsv(std::string_view header, std::string_view line) {
  const std::vector<std::string_view> names = Split(header, ','), cells = Split(line, ',');
  const auto number = [&](std::string_view name) -> std::optional<double> {
    const size_t column = std::ranges::find(names, name, Trim) - names.begin();
    if (column >= std::min(names.size(), cells.size())) return std::nullopt;
    const auto value = ParseNumber<double>(cells[column]);
    return value > 0 && value < 1e9 ? value : std::nullopt;
  };
  if (!number("batch_size")) throw std::invalid_argument("its row has batch size 0: a failure");
  // The accuracy CSV has a word in this column, and a count in the next.
  if (!number("speedup")) throw std::invalid_argument("its row has no speedup, so it is no timing");
  Printed printed;
  printed.latency_ms = number("abs_latency").value_or(0);
  printed.compile_s = number("compilation_latency");
  printed.batch = static_cast<int>(*number("batch_size"));
  if (const auto memory = number("dynamo_peak_mem")) {
    printed.peak_rss_mb = *memory * kUpstreamMemoryUnitMb;
  }
  return printed;
}

std::optional<Printed> LastResult(std::string_view output) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (output.starts_with(kByteOrderMark)) output.remove_prefix(kByteOrderMark.size());
  const std::string_view::size_type header_at = output.rfind("dev,name,");
  const std::string header = header_at == output.npos
                                 ? UpstreamHeader(Scenario::kPerformance)
                                 : std::string(output.substr(header_at, kLongestLine));
  while (!(output = Trim(output)).empty()) {
    const size_t start = output.rfind('\n') + 1;
    const std::string_view line = Trim(output.substr(start));
    output = output.substr(0, start);
    if (line.size() > kLongestLine) continue;
    if (line.starts_with("cpu,")) return FromCsv(Split(header, '\n').front(), line);
    if (auto printed = line.starts_with('{') ? FromJson(line) : std::nullopt) return printed;
  }
  return std::nullopt;
}

}  // namespace

Printed ReadBenchmarkOutput(std::string_view output) {
  const std::optional<Printed> printed = LastResult(output);
  if (!printed) {
    throw std::invalid_argument(
        R"(it printed neither a line of JSON with "latency_ms" nor an upstream CSV row)");
  }
  if (!(printed->latency_ms > 0 && printed->latency_ms < 1e9)) {
    throw std::invalid_argument("it printed no latency above 0");
  }
  if (printed->compile_s.value_or(0) < 0 || printed->peak_rss_mb.value_or(0) < 0 ||
      printed->batch.value_or(1) < 1) {
    throw std::invalid_argument("its compile time or memory is below 0, or its batch below 1");
  }
  return *printed;
}

}  // namespace nightbench
