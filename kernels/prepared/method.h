#pragma once

#include <string>

#include "kernels/gemm/gemm.h"

namespace nightbench::kernels {

// The ways in which a product saves multiplies: pairing (see prepared.h) saves a quarter of them,
// and Strassen's algorithm an eighth. Strassen mixes rows, so one that is not finite spoils
// another.
struct Method {
  // Whether to scale the weights of a product of this size, on this CPU.
  static bool Pays(int64_t rows, int64_t columns, int64_t depth);

  // The fastest for calls of about this size.
  static Method For(const PackedLayout& layout, int64_t rows, int64_t columns);

  // Such as "gemm", "paired_gemm" or "paired_strassen".
  std::string Name(const std::string& plain = "gemm") const;
  // Splitting rows at multiples of this wastes nothing.
  int64_t tile_rows() const;
  int64_t ScratchBytes() const;

  // What Gemm computes. b is scaled if, and only if, this prepares.
  void Multiply(const PackedLayout& layout, const Product& product, std::byte* scratch) const;

  bool prepares = false;  // The other two need it.
  bool pairs = false;
  bool strassen = false;
};

}  // namespace nightbench::kernels
