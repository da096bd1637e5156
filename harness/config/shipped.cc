#include "harness/config/shipped.h"

#include "harness/base/installation.h"

namespace nightbench {

namespace fs = std::filesystem;

Config ReadNamedConfig(const std::string& name) {
  std::error_code unreadable;
  const fs::path shipped = SharedFolder() / "configs" / (name + ".json");
  const bool is_own = fs::path(name).has_parent_path() || fs::is_regular_file(name, unreadable);
  Config config = ReadConfig(!is_own && fs::exists(shipped, unreadable) ? fs::canonical(shipped)
                                                                        : fs::path(name));
  if (config.results.native().starts_with((fs::weakly_canonical(SharedFolder()) / "").native())) {
    config.results = fs::absolute("results");
  }
  return config;
}

}  // namespace nightbench
