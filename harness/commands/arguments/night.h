#pragma once

#include <filesystem>
#include <string>

#include "harness/commands/subcommand.h"
#include "harness/records/night.h"

namespace nightbench {

struct NamedNight {
  std::filesystem::path results;
  Night night;
};

// A finished night, by its id, by its folder, as "last" (of the suite of --config, if that is
// given), or as "previous": the one before that in its suite. Throws UsageError.
NamedNight FindNamedNight(const std::string& name, const Arguments& arguments);

}  // namespace nightbench
