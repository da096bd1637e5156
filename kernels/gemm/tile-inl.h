// The body of every microkernel: a tile of the result in registers, the ways of taking steps along
// the depth, and what is done to the sums. Highway includes this file once for each target.
#if defined(NIGHTBENCH_KERNELS_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef NIGHTBENCH_KERNELS_TILE_INL_H
#undef NIGHTBENCH_KERNELS_TILE_INL_H
#else
#define NIGHTBENCH_KERNELS_TILE_INL_H
#endif

#include <algorithm>
#include <cstring>
#include <utility>

#include "kernels/base/vector-inl.h"
#include "kernels/gemm/microkernel.h"
#include "kernels/gemm/pairing.h"
#include "kernels/rows/copy.h"

HWY_BEFORE_NAMESPACE();
namespace nightbench::kernels::HWY_NAMESPACE {

constexpr int64_t kPanelColumns = 2 * kLanes;

alignas(64) inline constexpr float kZeros[kPanelColumns] = {};

// GCC would move the last sum of a step into the register of an operand that has just been freed.
template <size_t kCount>
HWY_INLINE void KeepUntilHere([[maybe_unused]] const Floats (&operands)[kCount]) {
#if HWY_ARCH_X86
  asm volatile("" : : "v"(operands[0].raw), "v"(operands[kCount - 1].raw));
#endif
}

// How far a tile has come through its operands. Both are read as 32-bit words, each of which holds
// one depth group.
template <int kRows>
class Operands {
 public:
  HWY_INLINE Operands(const std::byte* a, int64_t stride_bytes, const float* panel)
      : offsets_{0, stride_bytes, Opaque(2 * stride_bytes)}, panel_(panel) {
#pragma GCC unroll 8
    for (const std::byte*& pointer : rows_)
      pointer = std::exchange(a, Opaque(a + 3 * stride_bytes));
  }

  HWY_INLINE const float* LeftAddress(int row, int word) const {
    return reinterpret_cast<const float*>(rows_[row / 3] + offsets_[row % 3]) + word;
  }
  HWY_INLINE Floats Left(int row, int word) const {
    float value;
    std::memcpy(&value, LeftAddress(row, word), sizeof value);
    return Splat(value);
  }
  HWY_INLINE Floats Right(int word, int vector) const {
    return Read(panel_ + word * kPanelColumns + vector * kLanes);
  }

  HWY_INLINE void SkipLeft(int64_t bytes) {
#pragma GCC unroll 8
    for (const std::byte*& pointer : rows_) pointer = Opaque(pointer + bytes);
  }

  HWY_INLINE void Advance(int words) {
    SkipLeft(4 * words);
    offsets_[1] = Opaque(offsets_[1]);
    offsets_[2] = Opaque(offsets_[2]);
    panel_ = Opaque(panel_ + words * kPanelColumns);
  }

 private:
  const std::byte* rows_[CeilDiv(kRows, 3)];  // x86 reaches three rows from one pointer.
  int64_t offsets_[3];
  const float* panel_;
};

// One word of each operand at a time. `Word` says how two are multiplied.
template <class Word>
struct PlainSteps {
  static constexpr Pairing kPairing{};
  static constexpr int kWords = 1;
  static constexpr int64_t kDepthGroup = Word::kDepthGroup;

  template <int kRows, int kVectors>
  static HWY_INLINE void Take(const Operands<kRows>& at, int word,
                              Floats (&sums)[kRows][kVectors]) {
    Floats right[kVectors];
#pragma GCC unroll 2
    for (int v = 0; v < kVectors; ++v) right[v] = at.Right(word, v);
#pragma GCC unroll 16
    for (int row = 0; row < kRows; ++row) {
      const Floats left = at.Left(row, word);
#pragma GCC unroll 2
      for (int v = 0; v < kVectors; ++v) Word::Add(left, right[v], sums[row][v]);
    }
    KeepUntilHere(right);
  }
};

struct FloatWord {
  static constexpr int64_t kDepthGroup = 1;
  static HWY_INLINE void Add(Floats a, Floats b, Floats& sum) { AddProduct(a, b, sum); }
};

struct Bf16Word {
  static constexpr int64_t kDepthGroup = 2;
  static HWY_INLINE void Add(Floats a, Floats b, Floats& sum) {
    const auto left = hn::BitCast(Bf16PairTag(), a);
    const auto right = hn::BitCast(Bf16PairTag(), b);
#if HWY_NATIVE_DOT_BF16
    Floats unused = sum;  // The instruction needs no second sum.
    sum = hn::ReorderWidenMulAccumulate(FloatTag(), left, right, sum, unused);
#else
    AddProduct(hn::PromoteEvenTo(FloatTag(), left), hn::PromoteEvenTo(FloatTag(), right), sum);
    AddProduct(hn::PromoteOddTo(FloatTag(), left), hn::PromoteOddTo(FloatTag(), right), sum);
#endif
  }
};

// One period of a pairing at a time.
template <Pairing kPattern>
struct PairedSteps {
  static constexpr Pairing kPairing = kPattern;
  static constexpr int kWords = kPattern.period;
  static constexpr int64_t kDepthGroup = 1;

  template <int kRows, int kVectors>
  static HWY_INLINE void Take(const Operands<kRows>& at, int word,
                              Floats (&sums)[kRows][kVectors]) {
    TakeTwo<0>(at, word, sums);
    if constexpr (kWords == 4) {
      TakeTwo<2>(at, word, sums);
    } else {
      TakeOne(at, word + 2, sums);
    }
  }

  // Issue slots and loads are both nearly used up. Every third row spends a load to save a slot.
  template <int kRows, int kVectors>
  static HWY_INLINE void TakeOne(const Operands<kRows>& at, int word,
                                 Floats (&sums)[kRows][kVectors]) {
    Floats b[kVectors];
#pragma GCC unroll 2
    for (int v = 0; v < kVectors; ++v) b[v] = at.Right(word, v);
#pragma GCC unroll 16
    for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 2
      for (int v = 0; v < kVectors; ++v) {
        row % 3 == 0 || kVectors == 1 ? AddProduct(at.LeftAddress(row, word), b[v], sums[row][v])
                                      : AddProduct(at.Left(row, word), b[v], sums[row][v]);
      }
    }
    KeepUntilHere(b);
  }

  template <int kFirst, int kRows, int kVectors>
  static HWY_INLINE void TakeTwo(const Operands<kRows>& at, int word,
                                 Floats (&sums)[kRows][kVectors]) {
    word += kFirst;
    Floats b0[kVectors];
    Floats b1[kVectors];
#pragma GCC unroll 2
    for (int v = 0; v < kVectors; ++v) {
      b0[v] = at.Right(word, v);
      b1[v] = at.Right(word + 1, v);
    }
#pragma GCC unroll 16
    for (int row = 0; row < kRows; ++row) {
      const Floats a0 = at.Left(row, word);
      const Floats a1 = at.Left(row, word + 1);
      // The plain vector goes first, so that the sums can then overwrite a0 and a1.
#pragma GCC unroll 2
      for (int v = 0; v < kVectors; ++v) {
        if (kPattern.first[v] == kFirst) continue;
        AddProduct(a1, b1[v], sums[row][v]);
        AddProduct(a0, b0[v], sums[row][v]);
      }
#pragma GCC unroll 2
      for (int v = 0; v < kVectors; ++v) {
        if (kPattern.first[v] == kFirst)
          AddProduct(hn::Add(a0, b1[v]), hn::Add(a1, b0[v]), sums[row][v]);
      }
    }
    KeepUntilHere(b0);
    KeepUntilHere(b1);
  }
};

// Calls action(sums of a row, where that row lies) for each row of a tile.
template <class T, int kRows, int kVectors, class Action>
HWY_INLINE void ForEachRow(Floats (&sums)[kRows][kVectors], T* row, int64_t stride,
                           const Action& action) {
#pragma GCC unroll 16
  for (int i = 0; i < kRows; ++i, row = Opaque(row + stride)) action(sums[i], row);
}

// How far a panel's product has come. A tile goes through the depth in stretches: the runs of a
// patch, or else one for each upcoming range. Those after the first are alike.
struct Progress {
  struct Stretch {
    uint64_t turns;
    const std::byte* upcoming;
  };

  int64_t row = 0;
  const std::byte* a;
  Stretch stretches[2];
  int64_t stretch_count = 1;
  int64_t gap_bytes = 0;   // In a, between stretches.
  int64_t fetch_step = 0;  // How far each round moves on in its upcoming range.
};

template <class Steps, int kRows, int kVectors>
HWY_INLINE void StartSums(const PanelProduct& product, const float* a,
                          Floats (&sums)[kRows][kVectors]) {
  constexpr Pairing kPairing = Steps::kPairing;
  const float* start = kPairing.pairs() ? product.cross_terms : product.bias;
  Floats of_columns[kVectors];
  Read(start ? start : kZeros, of_columns);
  const bool crosses = kPairing.pairs() && start;
  ForEachRow(sums, crosses ? a + product.row_terms_at : kZeros, crosses ? product.a.stride : 0,
             [&](Floats(&row)[kVectors], const float* terms) HWY_ATTR {
#pragma GCC unroll 2
               for (int v = 0; v < kVectors; ++v) {
                 const int own = kPairing.first[v] == kPairing.first[0] ? 0 : 1;
                 row[v] = kPairing.pairs()
                              ? hn::Add(of_columns[v], Splat(terms[kRowCrossTerms + own]))
                              : of_columns[v];
               }
             });
}

template <int kRows, int kVectors>
HWY_INLINE void ScaleSumsBack(const PanelProduct& product, const float* a,
                              Floats (&sums)[kRows][kVectors]) {
  Floats magnitudes[kVectors];
  Floats bias[kVectors];
  Read(product.column_magnitudes, magnitudes);
  Read(product.bias ? product.bias : kZeros, bias);
  ForEachRow(sums, a + product.row_terms_at, product.a.stride,
             [&](Floats(&row)[kVectors], const float* terms) HWY_ATTR {
#pragma GCC unroll 2
               for (int v = 0; v < kVectors; ++v) {
                 row[v] = hn::MulAdd(hn::Mul(row[v], Splat(terms[kRowMagnitude])), magnitudes[v],
                                     bias[v]);
               }
             });
}

template <int kRows, int kVectors>
HWY_INLINE void StoreSums(const PanelProduct& product, int64_t first_row,
                          Floats (&sums)[kRows][kVectors]) {
  const auto each = [&](const auto& function) HWY_ATTR {
#pragma GCC unroll 32
    for (int i = 0; i < kRows * kVectors; ++i)
      sums[i / kVectors][i % kVectors] = function(sums[i / kVectors][i % kVectors]);
  };
  const auto add = [](Floats(&row)[kVectors], const auto* addend) HWY_ATTR {
#pragma GCC unroll 2
    for (int v = 0; v < kVectors; ++v) row[v] = hn::Add(row[v], Read(addend + v * kLanes));
  };
  const auto write = [](const Floats(&row)[kVectors], auto* to) HWY_ATTR { Write(row, to); };

  if (product.addend.data) {
    const InputPointer addend = product.addend[first_row];
    addend.element == Element::kBf16
        ? ForEachRow(sums, addend.As<Bf16>(), product.addend.stride, add)
        : ForEachRow(sums, addend.As<float>(), product.addend.stride, add);
  }
  if (product.low > -kInfinity)
    each([low = Splat(product.low)](Floats sum) HWY_ATTR { return AtLeast(sum, low); });
  if (product.high < kInfinity)
    each([high = Splat(product.high)](Floats sum) HWY_ATTR { return AtMost(sum, high); });
  const OutputPointer c = product.c[first_row];
  c.element == Element::kBf16 ? ForEachRow(sums, c.As<Bf16>(), product.c.stride, write)
                              : ForEachRow(sums, c.As<float>(), product.c.stride, write);
}

// `kUnroll` turns of `Steps` make a round. It fetches half as much as it reads of the panel, so two
// tiles can fetch the next one.
template <class Steps, int kUnroll>
constexpr int64_t kFetchedLines =
    CeilDiv(kUnroll * Steps::kWords * kPanelColumns * 4, 2 * kLineBytes);

template <class Steps, int kUnroll, int kRows, int kVectors>
HWY_NOINLINE HWY_FLATTEN void MultiplyTiles(const PanelProduct& product, int64_t tiles,
                                            Progress& progress) {
  constexpr int kWords = Steps::kWords;
  for (int64_t row = progress.row; tiles > 0; --tiles, row += kRows) {
    FetchRows(product.c.From(row), kRows, kVectors * kLanes);
    if (product.addend.data) FetchRows(product.addend.From(row), kRows, kVectors * kLanes);
    const auto* a = reinterpret_cast<const float*>(progress.a);
    Floats sums[kRows][kVectors];
    StartSums<Steps>(product, a, sums);
    Operands<kRows> at(progress.a, StrideBytes(product.a),
                       reinterpret_cast<const float*>(product.b));
    progress.a += kRows * StrideBytes(product.a);
    for (int64_t index = 0; index < progress.stretch_count;
         ++index, at.SkipLeft(progress.gap_bytes)) {
      Progress::Stretch& stretch = progress.stretches[index > 0];
      const std::byte* upcoming = stretch.upcoming;
      const int64_t step = progress.fetch_step;
      for (uint64_t rounds = stretch.turns / kUnroll; rounds > 0; --rounds) {
#pragma GCC unroll 4
        for (int line = 0; line < kFetchedLines<Steps, kUnroll>; ++line)
          __builtin_prefetch(upcoming + line * kLineBytes, 0, kToSecondLevel);
        upcoming = Opaque(upcoming + step);
#pragma GCC unroll 4
        for (int turn = 0; turn < kUnroll; ++turn) Steps::Take(at, turn * kWords, sums);
        at.Advance(kUnroll * kWords);
      }
      stretch.upcoming = upcoming;
      for (uint64_t rest = stretch.turns % kUnroll; rest > 0; --rest) {
        Steps::Take(at, 0, sums);
        at.Advance(kWords);
      }
    }
    if constexpr (Steps::kPairing.pairs()) ScaleSumsBack(product, a, sums);
    StoreSums(product, row, sums);
    progress.row = row + kRows;
  }
}

template <class Steps, int kUnroll>
HWY_INLINE Progress StartProgress(const PanelProduct& product, int64_t tiles) {
  const uint64_t turns = product.depth / (Steps::kWords * Steps::kDepthGroup);
  Progress progress{.a = product.a.data.address, .stretches = {{turns, product.b}, {0, product.b}}};
  if (const PatchesInPlace& patches = product.patches; patches.runs > 1) {
    progress.stretches[1].turns = progress.stretches[0].turns /= patches.runs;
    progress.stretch_count = patches.runs;
    progress.gap_bytes =
        patches.run_stride * BytesOf(product.a.data.element) - 4 * progress.stretches[0].turns;
    return progress;
  }
  const auto& [first, second] = product.upcoming;
  const int64_t bytes = std::ssize(first) + std::ssize(second);
  const int64_t rounds = turns / kUnroll;
  if (bytes == 0 || rounds == 0) return progress;
  progress.fetch_step =
      std::min(kFetchedLines<Steps, kUnroll> * kLineBytes, CeilDiv(bytes, tiles * rounds));
  progress.stretches[0].upcoming = first.empty() ? second.data() : first.data();
  if (first.empty() || second.empty()) return progress;
  progress.stretches[0].turns =
      kUnroll * std::min(rounds, CeilDiv(std::ssize(first), tiles * progress.fetch_step));
  progress.stretches[1] = {turns - progress.stretches[0].turns, second.data()};
  progress.stretch_count = 2;
  return progress;
}

// Cuts each line into the fewest tiles, as evenly as can be: a low tile leaves the FMA units idle.
template <class Steps, int kUnroll, int kTileRows>
void MultiplyPanel(const PanelProduct& product) {
  static constexpr auto kOfSize = []<int... kLess>(std::integer_sequence<int, kLess...>) {
    return std::array{std::array{&MultiplyTiles<Steps, kUnroll, kLess + 1, 1>...},
                      std::array{&MultiplyTiles<Steps, kUnroll, kLess + 1, 2>...}};
  }(std::make_integer_sequence<int, kTileRows>());

  const PatchesInPlace& patches = product.patches;
  const int64_t rows =
      patches.line_rows > 0 ? std::min(patches.line_rows, product.rows) : product.rows;
  const int64_t tiles = CeilDiv(rows, kTileRows);
  const int64_t low = rows / tiles;
  const int64_t higher = rows % tiles;
  const auto& of_height = kOfSize[product.columns > kLanes];
  Progress progress = StartProgress<Steps, kUnroll>(product, CeilDiv(product.rows, kTileRows));
  for (InputPointer line = product.a.data; progress.row < product.rows;
       line = line + patches.line_stride) {
    progress.a = line.address;
    if (higher > 0) of_height[low](product, higher, progress);
    of_height[low - 1](product, tiles - higher, progress);
  }
}

}  // namespace nightbench::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
