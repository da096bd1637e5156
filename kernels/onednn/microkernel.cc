#include "kernels/onednn/microkernel.h"

#include <map>
#include <memory>
#include <vector>

#include "kernels/onednn/primitives.h"

namespace nightbench::kernels::onednn {
namespace {

void MultiplyPanel(const PanelProduct& product) {
  // A primitive is code for one shape, and holds no data.
  thread_local std::map<std::array<int64_t, 3>, Primitive> primitives;
  thread_local std::vector<std::byte> scratch;
  const std::array key{product.rows, product.depth, product.a.stride};
  auto found = primitives.find(key);
  if (found == primitives.end())
    found = primitives.emplace(key, PanelMatMul(key[0], key[1], key[2])).first;
  const Primitive& primitive = found->second;
  if (std::ssize(scratch) < primitive.scratch_bytes()) scratch.resize(primitive.scratch_bytes());
  const void* const inputs[] = {product.a.data.address, product.b};
  primitive.RunOnThisThread(inputs, product.c.data.address, scratch.data());
}

}  // namespace

Microkernel PanelMicrokernel(std::string_view target) {
  // AMX does 512 multiply-adds in a cycle, which is 32 vectors' worth. Half of that is assumed.
  const double step = HasAmx() ? 1.0 / 16 : 0.27;
  return {.name = "onednn_gemm",
          .target = target,
          .precision = Precision::kBf16,
          .operands = Element::kBf16,
          .weights = Element::kBf16,
          .tile_rows = 32,
          .lanes = 16,
          .panel_columns = kPanelMatMulColumns,
          .depth_group = 2,
          .depth_multiple = kPanelMatMulDepthMultiple,
          .block_depth = int64_t{1} << 40,
          .cost = {step, 3, 4000},
          .multiply = MultiplyPanel,
          .has_epilogue = false,
          .runs = HasNativeBf16()};
}

}  // namespace nightbench::kernels::onednn
