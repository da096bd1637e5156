#include "harness/process/public_variables.h"

#include <algorithm>

#include "harness/base/text.h"

namespace nightbench {
namespace {

// By whole name: a family such as TORCHINDUCTOR_* also has addresses with logins.
constexpr std::string_view kPublicNames = R"(
  PATH HOME USER LOGNAME SHELL TERM TMPDIR TZ LANG LC_ALL LC_CTYPE LC_NUMERIC LC_MESSAGES CC CXX
  LD_PRELOAD LD_LIBRARY_PATH PYTHONPATH GLIBC_TUNABLES MALLOC_CONF
  ONEDNN_MAX_CPU_ISA ONEDNN_CPU_ISA_HINTS ONEDNN_DEFAULT_FPMATH_MODE ONEDNN_VERBOSE
  DNNL_MAX_CPU_ISA DNNL_CPU_ISA_HINTS DNNL_DEFAULT_FPMATH_MODE DNNL_VERBOSE
  MKL_CBWR MKL_ENABLE_INSTRUCTIONS MKL_THREADING_LAYER MKL_INTERFACE_LAYER MKL_DOMAIN_NUM_THREADS
  OPENBLAS_CORETYPE ATEN_CPU_CAPABILITY ATEN_THREADING TORCH_LOGS
  TORCHINDUCTOR_MAX_AUTOTUNE_GEMM_BACKENDS TORCHINDUCTOR_MAX_AUTOTUNE_CONV_BACKENDS
  TORCHINDUCTOR_WORKER_START TORCHINDUCTOR_CACHE_DIR
  OMP_NUM_THREADS OMP_PLACES OMP_PROC_BIND OMP_SCHEDULE OMP_STACKSIZE OMP_WAIT_POLICY
  OMP_ALLOCATOR OMP_DISPLAY_ENV GOMP_CPU_AFFINITY GOMP_SPINCOUNT GOMP_STACKSIZE
  KMP_AFFINITY KMP_BLOCKTIME KMP_HW_SUBSET KMP_LIBRARY KMP_STACKSIZE KMP_FORKJOIN_BARRIER_PATTERN
  KMP_PLAIN_BARRIER_PATTERN KMP_REDUCTION_BARRIER_PATTERN
  NIGHTBENCH_ALLOCATOR NIGHTBENCH_CHANNELS NIGHTBENCH_PYTHON
)";
constexpr std::string_view kSwitches =
    "true false on off yes no none auto default enabled disabled";

bool Lists(std::string_view list, std::string_view word) {
  return std::ranges::count(Words(list), word) > 0;
}

bool NamesAPassword(const std::string& name) {
  return MatchesAny(Replace(Lowercase(name), "-", "_"),
                    {"*secret*", "*passw*", "*passphrase*", "*credential*", "*apikey*", "*api_key*",
                     "*accesskey*", "*_pwd"});
}

// These are also everyday words of models and compilers, with short values.
bool MayNameAToken(const std::string& name) {
  return MatchesAny(Lowercase(name), {"*token", "*token_*", "*pass", "*key", "*_key_*", "*auth",
                                      "bearer", "basic", "*authorization", "*cookie*", "*_pat",
                                      "*_dsn", "*webhook*", "*jwt", "sig", "*_signature"});
}

}  // namespace

bool IsHarmless(const std::string& name, const std::string& value) {
  if (Trim(value).size() <= 1 || Lists(kSwitches, Lowercase(Trim(value)))) return true;
  // More digits could be a key, and a password or a token may be a number.
  const bool is_password = NamesAPassword(name) || MatchesAny(name, {"PIN", "*_PIN"});
  const size_t longest_number = is_password ? 3 : MayNameAToken(name) ? 5 : 10;
  if (value.size() <= longest_number && ParseNumber<double>(value)) return true;
  return Lists(kPublicNames, name) && value.find("://") == value.npos;
}

bool LooksSecret(std::string_view name, std::string_view value) {
  constexpr size_t kShortestPassword = 4, kShortestToken = 16, kShortestOfLetters = 20;
  const std::string plain = Replace(Lowercase(name), "-", "_");
  if (value.size() < kShortestPassword || value.find_first_of("$/-") == 0 ||
      MatchesAny(plain, {"*_file", "*_path", "*_dir"})) {
    return false;
  }
  const bool has_digit = value.find_first_of("0123456789") != value.npos;
  const bool is_named =
      NamesAPassword(plain) ||
      (value.size() >= (has_digit ? kShortestToken : kShortestOfLetters) && MayNameAToken(plain));
  return is_named && !IsHarmless(plain, std::string(value));
}

Environment SecretsAmong(Environment variables, const std::vector<std::string>& marked) {
  std::erase_if(variables, [&](const auto& variable) {
    return IsHarmless(variable.first, variable.second) || MatchesAny(variable.first, marked);
  });
  return variables;
}

}  // namespace nightbench
