#include "harness/records/json.h"
#include <nlohmann/json.hpp>
#include "harness/report/data.h"
#include "harness/report/formats/formats.h"

namespace nightbench {

ReportFiles JsonFormat(const Publication& night) {
  return {{"night.json", Dump(AsJson(night.outcome), 1) + "\n"}};
}

}  // namespace nightbench
