#include "harness/records/finding.h"

#include <algorithm>

namespace nightbench {

std::vector<std::string> Models(const Finding& finding) {
  std::vector<std::string> models;
  for (const Item& item : finding.items) {
    if (std::ranges::find(models, item.model) == models.end()) models.push_back(item.model);
  }
  return models;
}

}  // namespace nightbench
