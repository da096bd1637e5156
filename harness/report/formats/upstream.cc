#include "harness/report/formats/formats.h"
#include "harness/upstream/formats.h"

namespace nightbench {

ReportFiles UpstreamFormats(const Publication& night) {
  ReportFiles files;
  for (const auto& [name, csv] : UpstreamFiles(night.outcome.rows)) {
    files[std::filesystem::path("upstream") / name] = csv;
  }
  return files;
}

}  // namespace nightbench
