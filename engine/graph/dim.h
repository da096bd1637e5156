#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace nightbench::engine {

// The size of one dimension: a polynomial in named sizes. Polynomials have one canonical form, so
// equality needs no simplifier. What is not a polynomial becomes a new name that spells it out.
// Dims are never evaluated: a plan infers its shapes again from concrete ones.
class Dim {
 public:
  Dim(int64_t value = 0) : constant_(value) {}
  static Dim Symbol(const std::string& name);

  bool is_constant() const { return terms_.empty(); }
  // Only for a constant.
  int64_t value() const;
  // The name, if this is exactly one symbol.
  std::optional<std::string> symbol() const;
  bool Mentions(const std::string& symbol) const;
  std::string ToString() const;

  bool operator==(const Dim&) const = default;
  friend Dim operator+(Dim a, const Dim& b);
  friend Dim operator-(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);
  // Rounds down.
  friend Dim operator/(const Dim& a, const Dim& b);
  friend Dim Min(const Dim& a, const Dim& b);
  // 1 if a < b, and otherwise 0.
  friend Dim IsLess(const Dim& a, const Dim& b);

 private:
  using Factors = std::vector<std::string>;  // Sorted.

  static Dim Term(Factors factors, int64_t coefficient);
  std::string Spelling() const;
  bool IsNeverNegative() const;
  std::optional<Dim> DividedExactly(const Dim& divisor) const;

  int64_t constant_ = 0;
  std::map<Factors, int64_t> terms_;
};

using Dims = std::vector<Dim>;

inline std::string format_as(const Dim& dim) { return dim.ToString(); }

Dim Max(const Dim& a, const Dim& b);
// 1 if a == b, and otherwise 0.
Dim IsEqual(const Dim& a, const Dim& b);
Dim Product(const Dims& dims);

}  // namespace nightbench::engine
