// Every entry of the table of microkernels, on every target that this CPU has.
#include "kernels/gemm/gemm.h"

#include <cmath>
#include <cstring>

#include "engine/verify/error.h"
#include "engine/verify/sketch.h"
#include "kernels/base/cpu.h"
#include "tests/engine/support.h"

namespace nightbench::engine {
namespace {

using kernels::Element;
using kernels::Range;

struct Entry {
  std::string target;
  std::string name;
};

void PrintTo(const Entry& entry, std::ostream* out) { *out << entry.target << "_" << entry.name; }

std::vector<Entry> ListedEntries() {
  std::vector<Entry> entries;
  for (const std::string& target : kernels::AvailableTargets()) {
    const kernels::ScopedTarget scope(target);
    for (const kernels::Microkernel& kernel : kernels::Microkernels())
      entries.push_back({target, std::string(kernel.name)});
  }
  return entries;
}

// A matrix whose rows are followed by NaN, which no product may let in.
class Matrix {
 public:
  Matrix(const Tensor& values, Element element, int64_t gap)
      : shape_(values.shape()),
        stride_(shape_[1] + gap),
        element_(element),
        storage_(AllocateStorage(bytes())) {
    std::memset(storage_.get(), 0xFF, bytes() + kernels::kReadSlackBytes);
    kernels::ApplyAffine({}, {values.data<float>(), shape_[1]}, rows(), shape_[0], shape_[1]);
  }

  kernels::OutputRows rows() const { return {{storage_.get(), element_}, stride_}; }

  Tensor Values(Precision rounding = Precision::kFp32, int64_t columns = 0) const {
    if (columns == 0) columns = shape_[1];
    Tensor values = Tensor::Allocate(DType::kFloat32, {shape_[0], columns});
    kernels::ApplyAffine({.rounding = rounding}, rows(), {values.data<float>(), columns}, shape_[0],
                         columns);
    return values;
  }

  bool KeepsItsGaps() const {
    const Tensor all = Values(Precision::kFp32, stride_);
    for (int64_t i = 0; i < all.elements(); ++i) {
      if (i % stride_ >= shape_[1] && !std::isnan(all.data<float>()[i])) return false;
    }
    return true;
  }

 private:
  int64_t bytes() const { return shape_[0] * stride_ * BytesOf(element_); }

  Shape shape_;
  int64_t stride_;
  Element element_;
  Storage storage_;
};

class EveryMicrokernel : public ::testing::TestWithParam<Entry> {
 protected:
  void SetUp() override {
    if (!kernel().runs) GTEST_SKIP() << "this CPU cannot run it";
  }

  static const kernels::Microkernel& kernel() { return kernels::MicrokernelNamed(GetParam().name); }

  // `product` still lacks its b.
  static void Multiply(kernels::Product product, const Tensor& b) {
    const kernels::Gemm gemm({kernel(), b.shape()[0], b.shape()[1]}, product.rows);
    const Storage packed = AllocateStorage(gemm.layout().bytes());
    kernels::PackMatrix(gemm.layout(), {b.data<float>(), b.shape()[1], 1}, packed.get());
    product.b = packed.get();
    const int64_t bytes = gemm.scratch_bytes();
    const Storage scratch = AllocateStorage(2 * bytes);
    std::memset(scratch.get(), 0xFF, 2 * bytes);
    gemm.Multiply(product, scratch.get());
    EXPECT_EQ(std::memcmp(scratch.get() + bytes, std::string(bytes, '\xFF').data(), bytes), 0);
  }

  static Tensor ProductOf(const Tensor& a, const Tensor& b) {
    Tensor c = Tensor::Allocate(DType::kFloat32, {a.shape()[0], b.shape()[1]});
    Multiply({.a = {a.data<float>(), a.shape()[1]},
              .c = {c.data<float>(), b.shape()[1]},
              .rows = a.shape()[0],
              .columns = {0, b.shape()[1]}},
             b);
    return c;
  }

  // In fp64, of operands that are rounded as the microkernel's are.
  static Array ExactProduct(const Tensor& a, const Tensor& b, Range columns) {
    const Tensor left = Matrix(a, Element::kFloat32, 0).Values(kernel().precision);
    const Tensor right = Matrix(b, Element::kFloat32, 0).Values(kernel().precision);
    const int64_t depth = b.shape()[0];
    const int64_t width = b.shape()[1];
    const float* const from = right.data<float>() + columns.begin;
    return Array::Tabulate({a.shape()[0], columns.size()}, [&](const Index& at) {
      const float* row = left.data<float>() + at[0] * depth;
      const float* column = from + at[1];
      double sum = 0;
      for (int64_t k = 0; k < depth; ++k) sum += double{row[k]} * column[k * width];
      return sum;
    });
  }

 private:
  kernels::ScopedTarget target_{GetParam().target};
};

TEST_P(EveryMicrokernel, MatchesFp64ForEveryShapeAndEpilogue) {
  for (uint64_t seed = 0; seed < 120; ++seed) {
    SCOPED_TRACE(seed);
    Sketch s(seed);
    const auto element = [&] { return s.Flip() ? Element::kFloat32 : Element::kBf16; };
    const int64_t rows = s.Pick(1, seed % 10 == 2 ? 400 : 40);
    const int64_t width = s.Pick(1, seed % 10 == 0 ? 700 : 100);
    const int64_t depth = s.Pick(1, seed % 10 == 1 ? 2500 : 70);
    const int64_t panel = kernel().panel_columns;
    const Range columns{s.Pick(0, 3) == 0 ? s.Pick(0, (width - 1) / panel) * panel : 0, width};
    Range live{};
    if (s.Pick(0, 3) == 0) live.begin = s.Pick(0, (live.end = s.Pick(1, depth)) - 1);
    const Tensor left = SeededFloats("a", {rows, depth});
    for (int64_t i = 0; !live.empty() && i < left.elements(); ++i)
      left.data<float>()[i] *= i % depth >= live.begin && i % depth < live.end;

    const Matrix a(left, element(), s.Pick(0, 3));
    const Tensor b = SeededFloats("b", {depth, width});
    const Matrix c(SeededFloats("stale", {rows, columns.size()}), element(), s.Pick(0, 3));
    const Tensor bias = SeededFloats("bias", {width}, {3, 1});
    const Matrix addend(SeededFloats("addend", {rows, s.Flip() ? width : s.Pick(1, width)}),
                        element(), 1);
    const Tensor added = addend.Values();
    kernels::Epilogue epilogue;
    if (s.Flip()) epilogue = {nullptr, addend.rows(), added.shape()[1]};
    if (s.Flip()) epilogue.bias = bias.data<float>();
    if (s.Flip()) epilogue.activation.low = -1;
    const bool swishes = s.Flip();
    if (swishes) epilogue.activation.function = kernels::Activation::Function::kSwish;
    Multiply({a.rows(), nullptr, c.rows(), rows, columns, epilogue, live}, b);

    Array exact = ExactProduct(a.Values(), b, columns);
    double size = 0;
    for (const double value : exact.values) size = std::max(size, std::abs(value));
    const Tensor result = c.Values();
    const double rounding = c.rows().data.element == Element::kBf16 ? 0x1p-8 : 1e-6;
    for (int64_t i = 0; i < result.elements(); ++i) {
      const int64_t column = columns.begin + i % columns.size();
      double value = exact.values[i] + (epilogue.bias ? epilogue.bias[column] : 0);
      if (column < epilogue.addend_columns)
        value += added.data<float>()[i / columns.size() * added.shape()[1] + column];
      if (swishes) value /= 1 + std::exp(-value);
      value = std::max<double>(value, epilogue.activation.low);
      ASSERT_NEAR(result.data<float>()[i], value, 4e-6 * (size + 1) + rounding * std::abs(value))
          << i;
    }
    EXPECT_TRUE(c.KeepsItsGaps());
  }
}

// Trained models have channels that are a millionfold apart, and weights that make up for it.
TEST_P(EveryMicrokernel, LosesNothingToUnevenMagnitudes) {
  constexpr int64_t kSide = 256;
  for (const float overall : {1e-20F, 1.0F, 1e20F}) {
    const Tensor a = SeededFloats("a", {20, kSide}, {1, 1});
    const Tensor b = SeededFloats("b", {kSide, kSide});
    const auto magnitude = [](int64_t index) { return std::pow(10.0F, index % 7 - 3.0F); };
    for (int64_t i = 0; i < a.elements(); ++i) a.data<float>()[i] *= overall * magnitude(i % kSide);
    for (int64_t i = 0; i < b.elements(); ++i)
      b.data<float>()[i] *= magnitude(i % kSide) / magnitude(i / kSide);
    const Tensor c = ProductOf(a, b);
    Array exact = ExactProduct(a, b, {0, kSide});
    for (int64_t i = 0; i < c.elements(); ++i) {
      c.data<float>()[i] /= magnitude(i % kSide);
      exact.values[i] /= magnitude(i % kSide);
    }
    EXPECT_LT(RelativeError({{"c", c}}, NamedArrays{{"c", exact}}), 3e-6) << overall;
  }
}

// As after a GELU, where most values are near zero.
TEST_P(EveryMicrokernel, LosesNothingToAFewValuesThatDwarfTheRest) {
  const Tensor a = SeededFloats("a", {20, 1536}, {0, 0.01F});
  const Tensor b = SeededFloats("b", {1536, 64});
  for (int64_t i = 0; i < a.elements(); i += 1001) a.data<float>()[i] = 30;
  EXPECT_LT(
      RelativeError({{"c", ProductOf(a, b)}}, NamedArrays{{"c", ExactProduct(a, b, {0, 64})}}),
      3e-6);
}

TEST_P(EveryMicrokernel, LetsNoRowReachAnother) {
  const Tensor a = SeededFloats("a", {61, 203});
  const Tensor b = SeededFloats("b", {203, 70});
  const Tensor clean = ProductOf(a, b);
  for (const float factor : {1e9F, INFINITY, NAN}) {
    for (int64_t i = 0; i < a.elements(); ++i) a.data<float>()[i] *= i / 203 % 2 ? factor : 1;
    const Tensor c = ProductOf(a, b);
    for (int64_t i = 0; i < c.elements(); ++i) {
      if (i / 70 % 2 == 0) ASSERT_EQ(c.data<float>()[i], clean.data<float>()[i]) << factor;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Gemm, EveryMicrokernel, ::testing::ValuesIn(ListedEntries()),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace nightbench::engine
