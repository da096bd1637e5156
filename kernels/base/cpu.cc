#include "kernels/base/cpu.h"

#include <unistd.h>

#include <stdexcept>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/base/cpu.cc"
#include <hwy/foreach_target.h>  // Must precede highway.h.

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace nightbench::kernels::HWY_NAMESPACE {

int64_t TargetBit() { return HWY_TARGET; }
int64_t VectorLanes() { return HWY_LANES(float); }

}  // namespace nightbench::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nightbench::kernels {

HWY_EXPORT(TargetBit);
HWY_EXPORT(VectorLanes);

std::string TargetName() { return hwy::TargetName(HWY_DYNAMIC_DISPATCH(TargetBit)()); }

int64_t VectorLanes() { return HWY_DYNAMIC_DISPATCH(VectorLanes)(); }

int64_t CacheBytes() {
  // glibc reports 0 on Arm, where server cores have at least this much.
  constexpr int64_t kUnreported = 512 << 10;
  static const int64_t reported = sysconf(_SC_LEVEL2_CACHE_SIZE);
  return reported > 0 ? reported : kUnreported;
}

// Intel's AVX-512 cores and Arm's add on the units that multiply. AMD's have had adders of their
// own for long, but only from Zen 3 on, which brought VPCLMULQDQ, can they issue enough to fill
// both.
bool HasSpareAdders() {
#if HWY_ARCH_X86
  return __builtin_cpu_is("amd") && __builtin_cpu_supports("vpclmulqdq");
#else
  return false;
#endif
}

std::string HighwayVersion() {
  return std::to_string(HWY_MAJOR) + "." + std::to_string(HWY_MINOR) + "." +
         std::to_string(HWY_PATCH);
}

std::vector<std::string> AvailableTargets() {
  std::vector<std::string> names;
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    names.emplace_back(hwy::TargetName(target));
  }
  return names;
}

ScopedTarget::ScopedTarget(const std::string& name) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    if (name == hwy::TargetName(target)) {
      hwy::SetSupportedTargetsForTest(target);
      return;
    }
  }
  throw std::invalid_argument("this CPU or build has no " + name);
}

ScopedTarget::~ScopedTarget() { hwy::SetSupportedTargetsForTest(0); }

}  // namespace nightbench::kernels
#endif
