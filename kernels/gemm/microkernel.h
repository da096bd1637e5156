#pragma once

#include <span>
#include <string>
#include <string_view>

#include "kernels/base/types.h"

namespace nightbench::kernels {

using Bytes = std::span<const std::byte>;

// Which steps along the depth are paired (see pairing.h). The pattern repeats every `period` steps.
struct Pairing {
  int64_t period = 1;
  // For each of a panel's two vectors: the step that is paired with the next, or -1 for none.
  int first[2] = {-1, -1};

  constexpr bool pairs() const { return first[0] >= 0; }
};

// For rows of a that are patches of an image, read where they lie. Strides count elements.
struct PatchesInPlace {
  int64_t runs = 1;  // A row is this many equal runs.
  int64_t run_stride = 0;
  int64_t line_rows = 0;  // After this many rows, the next starts a new line of the image.
  int64_t line_stride = 0;
};

// What a microkernel is given: some rows of a, times one panel of b.
//   c = clamp(a * b + bias + addend, low, high)
// It reads and writes whole vectors of columns.
struct PanelProduct {
  InputRows a;
  const std::byte* b = nullptr;
  OutputRows c;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;  // A multiple of the microkernel's depth_multiple.
  PatchesInPlace patches{};

  const float* bias = nullptr;
  InputRows addend{};
  float low = -kInfinity;
  float high = kInfinity;

  // For a paired microkernel: see pairing.h. Cross terms are left out where they are null.
  int64_t row_terms_at = 0;  // In elements, from `a`.
  const float* column_magnitudes = nullptr;
  const float* cross_terms = nullptr;

  // These are fetched into the second-level cache meanwhile, as far as time allows.
  Bytes upcoming[2] = {};
};

// One entry of the table in microkernels.cc.
struct Microkernel {
  // In cycles of a core that does two vector multiply-adds in each.
  struct Cost {
    double step;  // For one vector of the result, and one step along the depth.
    double tile;  // For starting and storing one vector of the result.
    double call;  // For each panel.
  };

  std::string_view name;
  std::string_view target;
  Precision precision;
  Element operands;  // What `multiply` reads.
  Element weights;   // How b is stored. If that is narrower, each panel is widened before use.
  int64_t tile_rows;
  int64_t lanes;
  int64_t panel_columns;
  int64_t depth_group;  // This many neighbours along the depth lie side by side in a panel.
  int64_t depth_multiple = depth_group;  // A packed depth is padded to this.
  int64_t block_depth;                   // The most that one call should cover.
  Pairing pairing{};
  Cost cost;
  void (*multiply)(const PanelProduct&);
  // Without one, `multiply` writes the bare product, in float32.
  bool has_epilogue = true;
  // Whether it multiplies in its precision with the CPU's own instructions for that.
  bool is_native = true;
  // Whether this CPU can run it, and whether it may be the fastest here.
  bool runs = true;
  bool suits = true;

  // In one call, which must then cover the whole depth.
  bool TakesPatchesInPlace(int64_t depth, int64_t channels) const {
    return has_epilogue && !pairing.pairs() && operands == weights && depth <= block_depth &&
           channels % depth_group == 0;
  }
};

// The entries of the target that kernels dispatch to.
std::span<const Microkernel> Microkernels();

// Throws if that target has none of this name.
const Microkernel& MicrokernelNamed(std::string_view name);

}  // namespace nightbench::kernels
