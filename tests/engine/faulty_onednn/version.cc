// Preloaded into a worker, this makes oneDNN claim another version or threading runtime.
#include <oneapi/dnnl/dnnl.h>

#include <cstdlib>

// NOLINTNEXTLINE(readability-identifier-naming): it replaces oneDNN's function.
const dnnl_version_t* dnnl_version() {
  const auto number = [](const char* name) {
    return static_cast<int>(std::strtol(std::getenv(name), nullptr, 10));
  };
  static const dnnl_version_t kClaimed = {
      3, number("CLAIMED_MINOR"), 0, "", static_cast<unsigned>(number("CLAIMED_RUNTIME")), 0};
  return &kClaimed;
}
