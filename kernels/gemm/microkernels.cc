// The table of microkernels. An entry is selected, tested and benchmarked by being listed here.
#include <algorithm>
#include <stdexcept>

#include "kernels/base/cpu.h"
#include "kernels/gemm/microkernel.h"
#include "kernels/onednn/microkernel.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gemm/microkernels.cc"
#include <hwy/foreach_target.h>  // Must precede highway.h.

#include "kernels/gemm/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nightbench::kernels::HWY_NAMESPACE {

// A tile of kRows by two vectors. A block is `block_words` 32-bit words deep.
template <class Steps, int kRows, int kUnroll = 1>
Microkernel Entry(std::string_view name, int64_t block_words, Microkernel::Cost cost) {
  constexpr bool kIsBf16 = Steps::kDepthGroup == 2;
  constexpr Element kElement = kIsBf16 ? Element::kBf16 : Element::kFloat32;
  return {.name = name,
          .target = hwy::TargetName(HWY_TARGET),
          .precision = kIsBf16 ? Precision::kBf16 : Precision::kFp32,
          .operands = kElement,
          .weights = kElement,
          .tile_rows = kRows,
          .lanes = kLanes,
          .panel_columns = kPanelColumns,
          .depth_group = Steps::kDepthGroup,
          .depth_multiple = Steps::kDepthGroup * Steps::kWords,
          .block_depth = Steps::kDepthGroup * block_words,
          .pairing = Steps::kPairing,
          .cost = cost,
          .multiply = MultiplyPanel<Steps, kUnroll, kRows>,
          .is_native = !kIsBf16 || HWY_NATIVE_DOT_BF16,
          .suits = !Steps::kPairing.pairs() || HasSpareAdders()};
}

// Emulates bf16 with a float32 microkernel, whose operands are rounded and then widened.
HWY_MAYBE_UNUSED Microkernel Widening(std::string_view name, Microkernel entry) {
  entry.name = name;
  entry.precision = Precision::kBf16;
  entry.weights = Element::kBf16;
  entry.is_native = false;
  return entry;
}

using FloatSteps = PlainSteps<FloatWord>;
using Bf16Steps = PlainSteps<Bf16Word>;

// Costs were measured on Zen 5, and those of AVX2's pairing on Zen 3.
std::span<const Microkernel> Table() {
#if HWY_TARGET == HWY_AVX3_ZEN4
  // Two steps of three are paired, which fills two FMA units and two adders.
  using Paired = PairedSteps<Pairing{3, {0, 0}}>;
  static const Microkernel table[] = {
      Entry<FloatSteps, 14>("gemm", 1024, {0.5, 1, 200}),
      Entry<Paired, 12>("paired_gemm", 1024, {0.37, 4, 200}),
      Entry<Bf16Steps, 14>("bf16_gemm", 1024, {0.25, 1, 200}),
      onednn::PanelMicrokernel(hwy::TargetName(HWY_TARGET)),
  };
#elif HWY_TARGET == HWY_AVX3
  static const Microkernel plain = Entry<FloatSteps, 14>("gemm", 512, {0.5, 1, 200});
  static const Microkernel table[] = {
      plain,
      Entry<Bf16Steps, 8>("bf16_gemm", 512, {0.8, 1, 200}),
      Widening("widened_gemm", plain),
      onednn::PanelMicrokernel(hwy::TargetName(HWY_TARGET)),
  };
#elif HWY_TARGET == HWY_AVX2
  // Sixteen registers leave no room to pair both vectors at once, so they take turns. A panel of a
  // block stays in the first-level cache.
  using Paired = PairedSteps<Pairing{4, {0, 2}}>;
  static const Microkernel plain = Entry<FloatSteps, 6, 4>("gemm", 320, {0.5, 1.5, 200});
  static const Microkernel paired = Entry<Paired, 5, 2>("paired_gemm", 320, {0.41, 8, 200});
  static const Microkernel table[] = {
      plain,
      paired,
      Entry<Bf16Steps, 4>("bf16_gemm", 320, {0.6, 1.5, 200}),
      Widening("widened_gemm", plain),
      Widening("widened_paired_gemm", paired),
  };
#else
  constexpr int kRows = kHasManyRegisters ? 12 : 4;
  static const Microkernel table[] = {
      Entry<FloatSteps, kRows, 2>("gemm", 512, {0.5, 1.5, 200}),
      Entry<Bf16Steps, kRows>("bf16_gemm", 512, {HWY_NATIVE_DOT_BF16 ? 0.25 : 0.6, 1.5, 200}),
  };
#endif
  return table;
}

}  // namespace nightbench::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nightbench::kernels {

HWY_EXPORT(Table);

std::span<const Microkernel> Microkernels() { return HWY_DYNAMIC_DISPATCH(Table)(); }

const Microkernel& MicrokernelNamed(std::string_view name) {
  const std::span<const Microkernel> table = Microkernels();
  const auto found = std::ranges::find(table, name, &Microkernel::name);
  if (found == table.end())
    throw std::invalid_argument(TargetName() + " has no microkernel named " + std::string(name));
  return *found;
}

}  // namespace nightbench::kernels
#endif
