#include "harness/process/environment.h"

#include <unistd.h>

#include <algorithm>
#include <initializer_list>

#include "harness/base/text.h"

namespace nightbench {
namespace {

Environment Inherited(const std::vector<std::string>& patterns) {
  Environment environment = CurrentEnvironment();
  std::erase_if(environment,
                [&](const auto& variable) { return !MatchesAny(variable.first, patterns); });
  return environment;
}

}  // namespace

Environment CurrentEnvironment() {
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const size_t equals = text.find('=');
    if (equals != text.npos) environment.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  return environment;
}

Environment BasicEnvironment() {
  Environment environment = Inherited({"PATH", "HOME", "USER", "LOGNAME", "TMPDIR", "TZ", "LANG",
                                       "LC_*", "XDG_CACHE_HOME", "*SAN_OPTIONS"});
  environment.emplace("PATH", "/usr/local/bin:/usr/bin:/bin");
  return environment;
}

Environment FileChoosingEnvironment() {
  Environment environment = Inherited({"TZ", "LANG", "LC_*"});
  environment["PATH"] = BasicEnvironment().at("PATH");
  return environment;
}

Environment TuningEnvironment() {
  return Inherited({"LD_PRELOAD", "LD_LIBRARY_PATH", "GLIBC_TUNABLES", "MALLOC_*", "PYTHONPATH",
                    "ONEDNN_*", "DNNL_*", "MKL_*", "OMP_*", "GOMP_*", "KMP_*", "ATEN_*",
                    "TORCHINDUCTOR_*", "NIGHTBENCH_ALLOCATOR", "NIGHTBENCH_EXTRA_WORK"});
}

bool IsSearchPath(const std::string& name) {
  return MatchesAny(name, {"LD_PRELOAD", "LD_LIBRARY_PATH", "PYTHONPATH"});
}

}  // namespace nightbench
