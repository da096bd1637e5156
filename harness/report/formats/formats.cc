#include "harness/report/formats/formats.h"

namespace nightbench {

// Each names a function that a file of this folder defines.
#define NIGHTBENCH_FORMATS(X) \
  X(CsvFormat)                \
  X(JsonFormat)               \
  X(TemplateFormats)          \
  X(UpstreamFormats)

#define NIGHTBENCH_DECLARE(Format) ReportFiles Format(const Publication& night);
#define NIGHTBENCH_ADD(Format) files.merge(Format(night));

NIGHTBENCH_FORMATS(NIGHTBENCH_DECLARE)

ReportFiles FilesOf(const Publication& night) {
  ReportFiles files;
  NIGHTBENCH_FORMATS(NIGHTBENCH_ADD)
  return files;
}

}  // namespace nightbench
