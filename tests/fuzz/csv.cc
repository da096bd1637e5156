// Upstream's files: performance and accuracy CSV, counts and TorchBench's metrics.
#include <cmath>
#include <set>

#include "harness/base/error.h"
#include "harness/upstream/expectations.h"
#include "harness/upstream/readers.h"
#include "tests/fuzz/target.h"

namespace nightbench::fuzz {
namespace {

void ReadResults(const std::filesystem::path& file) {
  const Imported imported = ReadUpstream(file, {});
  ++accepted;
  std::set<std::string> keys;
  for (const Row& row : imported.rows) {
    Expect(keys.insert(row.key).second, "rows have distinct keys");
    for (const Metric metric : AllMetrics()) {
      const double figure = row[metric].value_or(1);
      Expect(figure > 0 && std::isfinite(figure), "a figure is positive and finite");
    }
  }
  Expect(!UpstreamFiles(imported.rows).empty(), "there is a row to export");
}

// A form feed parts the expected counts from the results.
void ReadCounts(std::string_view bytes, size_t parting) {
  const auto results = AsFile(bytes.substr(parting + 1), "results.csv");
  CheckCounts(AsFile(bytes.substr(0, parting), "expected.csv"), results, "out.csv");
  ++accepted;
}

}  // namespace
}  // namespace nightbench::fuzz

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace nightbench::fuzz;
  const std::string_view bytes = AsBytes(data, size);
  Accepts<nightbench::UsageError>([&] {
    if (const size_t parting = bytes.find('\f'); parting != bytes.npos) {
      ReadCounts(bytes, parting);
    } else {
      ReadResults(AsFile(bytes, bytes.starts_with('{') ? "metrics.json" : "results.csv"));
    }
  });
  return 0;
}
