#include "kernels/gemm/pairing.h"

#include <algorithm>
#include <vector>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gemm/pairing.cc"
#include <hwy/foreach_target.h>  // Must precede highway.h.

#include "kernels/base/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nightbench::kernels::HWY_NAMESPACE {

// The power of two at or under a value that is not negative. It is 0 for a subnormal one.
HWY_INLINE Floats MagnitudeOf(Floats largest) { return hn::And(largest, Splat(kInfinity)); }

HWY_INLINE Floats ReciprocalOf(Floats magnitude) {
  return hn::IfThenElseZero(hn::Gt(magnitude, Splat(0)), hn::Div(Splat(1), magnitude));
}

// The size of a line of values, lane by lane. Bringing the largest to 1 would leave the others far
// under the other operand's, where a few dwarf the rest. This is near their RMS, and needs no
// square that could overflow.
struct Size {
  HWY_INLINE Size() : largest(Splat(0)), mean(Splat(0)) {}

  HWY_INLINE void Add(Floats value, Floats share) {
    largest = hn::Max(largest, hn::Abs(value));
    mean = hn::MulAdd(hn::Abs(value), share, mean);
  }
  HWY_INLINE Floats magnitude() const {
    return MagnitudeOf(hn::Mul(hn::Sqrt(largest), hn::Sqrt(mean)));
  }

  Floats largest;
  Floats mean;
};

// A weight that is not finite spoils its own column, and must not set the scale of the others.
HWY_INLINE Floats FiniteSize(Floats x) { return hn::IfThenElseZero(hn::IsFinite(x), hn::Abs(x)); }

HWY_INLINE bool StartsAPair(const Pairing& pairing, int64_t k) {
  return std::ranges::count(pairing.first, k % pairing.period) > 0;
}

template <class T>
HWY_NOINLINE void ScaleRightOf(const PackedLayout& layout, T* panels, float* column_magnitudes,
                               float* cross_terms, float* row_factors) {
  const Pairing& pairing = layout.kernel().pairing;
  const int64_t depth = layout.padded_depth();
  const int64_t width = layout.panel_columns();
  const auto top_of = [&](int64_t column) {
    return panels + column / width * width * depth + column % width;
  };

  std::vector<float> largest(depth * kLanes);
  for (int64_t column = 0; column < layout.padded_columns(); column += width) {
    const T* row = top_of(column);
    for (int64_t k = 0; k < depth; ++k, row += width) {
      const Floats size = hn::Max(FiniteSize(Read(row)), FiniteSize(Read(row + kLanes)));
      Write(hn::Max(size, Read(&largest[k * kLanes])), &largest[k * kLanes]);
    }
  }
  std::vector<float> reciprocals(depth);
  for (int64_t k = 0; k < depth; ++k) {
    const Floats magnitude = MagnitudeOf(hn::MaxOfLanes(FloatTag(), Read(&largest[k * kLanes])));
    const float sign = k / pairing.period % 2 == 1 && StartsAPair(pairing, k) ? -1 : 1;
    row_factors[k] = sign * hn::GetLane(magnitude);
    reciprocals[k] = sign * hn::GetLane(ReciprocalOf(magnitude));
  }

  for (int64_t column = 0; column < layout.padded_columns(); column += kLanes) {
    const Rows<T> rows{top_of(column), width};
    const auto evened = [&](int64_t k)
                            HWY_ATTR { return hn::Mul(Read(rows[k]), Splat(reciprocals[k])); };
    Size size;
    for (int64_t k = 0; k < depth; ++k) size.Add(evened(k), Splat(1.0F / depth));
    Write(size.magnitude(), column_magnitudes + column);
    const Floats factor = ReciprocalOf(size.magnitude());
    for (int64_t k = 0; k < depth; ++k) Write(hn::Mul(evened(k), factor), rows[k]);
    Floats crossed = Splat(0);
    for (int64_t k = pairing.first[column % width / kLanes]; k < depth; k += pairing.period)
      crossed = hn::NegMulAdd(Read(rows[k]), Read(rows[k + 1]), crossed);
    Write(crossed, cross_terms + column);
  }
}

void ScaleRightForPairing(const PackedLayout& layout, std::byte* packed) {
  const auto table = [&](int64_t offset) { return reinterpret_cast<float*>(packed + offset); };
  OutputPointer(packed, layout.kernel().weights).Visit([&](auto* panels) {
    ScaleRightOf(layout, panels, table(layout.column_magnitudes_offset()),
                 table(layout.cross_terms_offset()), table(layout.row_factors_offset()));
  });
}

// A row of a, as it is before its own scale: after the affine function, and times b's row factors.
template <bool kHasAffine>
class LeftReader {
 public:
  HWY_INLINE LeftReader(const Affine& affine, const float* factors, int64_t k)
      : factor_(Read(factors + k)),
        scale_(kHasAffine && affine.scale ? Read(affine.scale + k) : Splat(1)),
        shift_(kHasAffine && affine.shift ? Read(affine.shift + k) : Splat(0)),
        low_(Splat(affine.low)),
        high_(Splat(affine.high)) {}

  HWY_INLINE Floats operator()(const float* from) const {
    const Floats value = Read(from);
    return hn::Mul(kHasAffine ? Clamp(hn::MulAdd(value, scale_, shift_), low_, high_) : value,
                   factor_);
  }

 private:
  Floats factor_;
  Floats scale_;
  Floats shift_;
  Floats low_;
  Floats high_;
};

// Rows go four together, so that they share the work of folding their lanes.
constexpr int kTogether = 4;

template <class Action>
HWY_INLINE void ForEachOfFour(const Action& action) {
#pragma GCC unroll 4
  for (int row = 0; row < kTogether; ++row) action(row);
}

// Lane i of each block of four holds the fold of all the lanes of rows[i].
template <class Fold>
HWY_INLINE Floats FoldLanes(const Floats (&rows)[kTogether], const Fold& fold) {
  const FloatTag tag;
  const auto zip = [&](Floats a, Floats b) HWY_ATTR {
    return fold(hn::InterleaveLower(tag, a, b), hn::InterleaveUpper(tag, a, b));
  };
  Floats folded = zip(zip(rows[0], rows[2]), zip(rows[1], rows[3]));
#if HWY_MAX_BYTES >= 32
  folded = fold(folded, hn::SwapAdjacentBlocks(folded));
#endif
#if HWY_MAX_BYTES >= 64
  folded = fold(folded, hn::ReverseBlocks(tag, folded));
#endif
  return folded;
}

// The steps that start a pair, in three vectors on end. Every period divides that.
struct PairStarts {
  HWY_INLINE explicit PairStarts(const Pairing& pairing) {
    for (int v = 0; v < 2; ++v) {
      for (int64_t k = pairing.first[v]; k < kSteps; k += pairing.period) ones[v][k] = 1;
    }
  }

  static constexpr int64_t kSteps = 3 * kLanes;
  HWY_ALIGN float ones[2][kSteps] = {};
};

template <bool kHasAffine, int kCrossTerms>
HWY_NOINLINE HWY_FLATTEN void ScaleLeftRows(const PackedLayout& layout, const float* factors,
                                            const Affine affine, Rows<const float> from,
                                            Rows<float> to, int64_t rows) {
  const FloatTag tag;
  const PairStarts starts(layout.kernel().pairing);
  const int64_t depth = layout.depth();
  const int64_t end = RowTermsAt(layout);
  const Floats share = Splat(1.0F / depth);
  const auto add = [](Floats a, Floats b) HWY_ATTR { return hn::Add(a, b); };
  const auto next_lanes = hn::IndicesFromVec(tag, hn::Iota(BitsTag(), 1));
  for (int64_t first = 0; first < rows; first += kTogether) {
    // Rows beyond the last repeat it. Each reads before any writes, so that in place works.
    const float* in[kTogether];
    float* out[kTogether];
    Size sizes[kTogether];
    Floats values[kTogether];
    ForEachOfFour([&](int row) HWY_ATTR {
      in[row] = from[std::min(first + row, rows - 1)];
      out[row] = to[std::min(first + row, rows - 1)];
    });
    int64_t k = 0;
    const auto copy = [&](bool is_ragged) HWY_ATTR {
      const LeftReader<kHasAffine> read(affine, factors, k);
      ForEachOfFour([&](int row) HWY_ATTR {
        values[row] = read(in[row] + k);
        if (is_ragged)
          values[row] = FirstLanes(values[row], std::max<int64_t>(0, depth - k), Splat(0));
        sizes[row].Add(values[row], share);
      });
      ForEachOfFour([&](int row) HWY_ATTR { Write(values[row], out[row] + k); });
    };
    for (; k + kLanes <= depth; k += kLanes) copy(false);
    for (; k < end; k += kLanes) copy(true);

    Size size;
    size.largest =
        FoldLanes({sizes[0].largest, sizes[1].largest, sizes[2].largest, sizes[3].largest},
                  [](Floats a, Floats b) HWY_ATTR { return hn::Max(a, b); });
    size.mean = FoldLanes({sizes[0].mean, sizes[1].mean, sizes[2].mean, sizes[3].mean}, add);
    const Floats magnitudes = size.magnitude();
    const Floats reciprocals = ReciprocalOf(magnitudes);
    const Floats scales[] = {hn::Broadcast<0>(reciprocals), hn::Broadcast<1>(reciprocals),
                             hn::Broadcast<2>(reciprocals), hn::Broadcast<3>(reciprocals)};

    // From the end back, each vector comes just after the one that holds its last step's neighbour.
    Floats crossed[kCrossTerms][kTogether];
    ForEachOfFour([&](int row) HWY_ATTR {
      values[row] = Splat(0);
#pragma GCC unroll 2
      for (auto& sums : crossed) sums[row] = Splat(0);
    });
    int64_t phase = end % PairStarts::kSteps;
    for (k = end - kLanes; k >= 0; k -= kLanes) {
      phase = (phase == 0 ? PairStarts::kSteps : phase) - kLanes;
      ForEachOfFour([&](int row) HWY_ATTR {
        // The next rows arrive while these, which are in the cache by now, keep the core busy.
        __builtin_prefetch(in[row] + kTogether * from.stride + (end - kLanes - k));
        const Floats value = hn::Mul(Read(out[row] + k), scales[row]);
        const Floats with_next =
            hn::Mul(value, hn::TwoTablesLookupLanes(tag, value, values[row], next_lanes));
        values[row] = value;
#pragma GCC unroll 2
        for (int v = 0; v < kCrossTerms; ++v)
          crossed[v][row] = hn::NegMulAdd(with_next, Read(starts.ones[v] + phase), crossed[v][row]);
      });
      ForEachOfFour([&](int row) HWY_ATTR { Write(values[row], out[row] + k); });
    }

    HWY_ALIGN float terms[kRowTerms][kLanes];
    Write(magnitudes, terms[kRowMagnitude]);
#pragma GCC unroll 2
    for (int v = 0; v < kCrossTerms; ++v) {
      Write(FoldLanes(crossed[v], add), terms[kRowCrossTerms + v]);
    }
    ForEachOfFour([&](int row) HWY_ATTR {
      out[row][end + kRowMagnitude] = terms[kRowMagnitude][row];
      for (int v = 0; v < kCrossTerms; ++v)
        out[row][end + kRowCrossTerms + v] = terms[kRowCrossTerms + v][row];
    });
  }
}

void ScaleLeftForPairing(const PackedLayout& layout, const std::byte* packed, const Affine& affine,
                         Rows<const float> from, Rows<float> to, int64_t rows) {
  constexpr decltype(&ScaleLeftRows<false, 1>) kVariants[2][2] = {
      {ScaleLeftRows<false, 1>, ScaleLeftRows<false, 2>},
      {ScaleLeftRows<true, 1>, ScaleLeftRows<true, 2>}};
  const Pairing& pairing = layout.kernel().pairing;
  kVariants[!affine.is_identity()][pairing.first[0] != pairing.first[1]](
      layout, reinterpret_cast<const float*>(packed + layout.row_factors_offset()), affine, from,
      to, rows);
}

}  // namespace nightbench::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace nightbench::kernels {

HWY_EXPORT(ScaleRightForPairing);
HWY_EXPORT(ScaleLeftForPairing);

void ScaleRightForPairing(const PackedLayout& layout, std::byte* packed) {
  HWY_DYNAMIC_DISPATCH(ScaleRightForPairing)(layout, packed);
}

void ScaleLeftForPairing(const PackedLayout& layout, const std::byte* packed, const Affine& affine,
                         Rows<const float> from, Rows<float> to, int64_t rows) {
  HWY_DYNAMIC_DISPATCH(ScaleLeftForPairing)(layout, packed, affine, from, to, rows);
}

}  // namespace nightbench::kernels
#endif
