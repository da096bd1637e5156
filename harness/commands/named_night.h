#pragma once

#include <filesystem>
#include <string>

#include "harness/records/night.h"

namespace nightbench {

struct NamedNight {
  std::filesystem::path results;
  Night night;
};

// A finished night, by its id, by its folder, or as "last" or "previous". Throws UsageError.
NamedNight FindNamedNight(const std::string& name, std::filesystem::path results);

}  // namespace nightbench
