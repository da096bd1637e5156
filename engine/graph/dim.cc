#include "engine/graph/dim.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <stdexcept>

namespace nightbench::engine {
namespace {

// Arithmetic on shapes can double a size's spelling at every step.
constexpr size_t kMaxSpelling = 1 << 14;
constexpr size_t kMaxTerms = 256;

[[noreturn]] void FailTooInvolved() {
  throw std::overflow_error("a size depends on its symbols in too involved a way");
}

// Braces keep one symbol from matching inside another.
std::string Braced(const std::string& symbol) { return "{" + symbol + "}"; }

int64_t CheckedSum(int64_t a, int64_t b) {
  if (__builtin_add_overflow(a, b, &a)) throw std::overflow_error("a size exceeds 64 bits");
  return a;
}

int64_t CheckedProduct(int64_t a, int64_t b) {
  if (__builtin_mul_overflow(a, b, &a)) throw std::overflow_error("a size exceeds 64 bits");
  return a;
}

int64_t FloorDiv(int64_t a, int64_t b) { return a / b - (a % b != 0 && (a < 0) != (b < 0)); }

}  // namespace

Dim Dim::Symbol(const std::string& name) { return Term({Braced(name)}, 1); }

Dim Dim::Term(Factors factors, int64_t coefficient) {
  if (factors.empty() || coefficient == 0) return coefficient;
  size_t length = 0;
  for (const std::string& factor : factors) length += factor.size();
  if (length > kMaxSpelling) FailTooInvolved();
  std::ranges::sort(factors);
  Dim dim;
  dim.terms_.emplace(std::move(factors), coefficient);
  return dim;
}

int64_t Dim::value() const {
  if (!is_constant()) throw std::invalid_argument(ToString() + " must be a fixed size");
  return constant_;
}

std::optional<std::string> Dim::symbol() const {
  if (terms_.size() != 1) return std::nullopt;
  const std::string& factor = terms_.begin()->first.front();
  std::string name = factor.substr(1, factor.size() - 2);
  return *this == Symbol(name) ? std::optional(name) : std::nullopt;
}

bool Dim::Mentions(const std::string& symbol) const {
  return !is_constant() && Spelling().find(Braced(symbol)) != std::string::npos;
}

std::string Dim::Spelling() const {
  std::vector<std::string> parts;
  parts.reserve(terms_.size() + 1);
  for (const auto& [factors, coefficient] : terms_) {
    parts.push_back(coefficient == 1 ? fmt::format("{}", fmt::join(factors, "*"))
                                     : fmt::format("{}*{}", coefficient, fmt::join(factors, "*")));
  }
  if (constant_ != 0 || parts.empty()) parts.push_back(std::to_string(constant_));
  return fmt::format("{}", fmt::join(parts, "+"));
}

std::string Dim::ToString() const {
  std::string text = Spelling();
  std::erase_if(text, [](char c) { return c == '{' || c == '}'; });
  return text;
}

Dim operator+(Dim a, const Dim& b) {
  a.constant_ = CheckedSum(a.constant_, b.constant_);
  for (const auto& [factors, coefficient] : b.terms_) {
    int64_t& sum = a.terms_[factors];
    sum = CheckedSum(sum, coefficient);
    if (sum == 0) a.terms_.erase(factors);
  }
  if (a.terms_.size() > kMaxTerms) FailTooInvolved();
  return a;
}

Dim operator-(const Dim& a, const Dim& b) { return a + b * -1; }

Dim operator*(const Dim& a, const Dim& b) {
  Dim product = CheckedProduct(a.constant_, b.constant_);
  for (const auto& [factors, coefficient] : b.terms_) {
    product = std::move(product) + Dim::Term(factors, CheckedProduct(coefficient, a.constant_));
  }
  for (const auto& [left, coefficient] : a.terms_) {
    product = std::move(product) + Dim::Term(left, CheckedProduct(coefficient, b.constant_));
    for (const auto& [right, other] : b.terms_) {
      Dim::Factors factors = left;
      factors.insert(factors.end(), right.begin(), right.end());
      product =
          std::move(product) + Dim::Term(std::move(factors), CheckedProduct(coefficient, other));
    }
  }
  return product;
}

// Divides each term by the divisor's first, and keeps the answer if it multiplies back.
std::optional<Dim> Dim::DividedExactly(const Dim& divisor) const {
  for (const auto& [by, divisor_coefficient] : divisor.terms_) {
    Dim quotient;
    for (const auto& [factors, coefficient] : terms_) {
      if (!std::ranges::includes(factors, by)) continue;
      Factors rest;
      std::ranges::set_difference(factors, by, std::back_inserter(rest));
      quotient = quotient + Term(std::move(rest), divisor_coefficient == -1
                                                      ? CheckedProduct(coefficient, -1)
                                                      : coefficient / divisor_coefficient);
    }
    if (quotient * divisor == *this) return quotient;
  }
  return std::nullopt;
}

Dim operator/(const Dim& a, const Dim& b) {
  if (b == 0) throw std::invalid_argument("a size is divided by zero");
  if (b == -1) return a * -1;
  if (!b.is_constant()) {
    return a.DividedExactly(b).value_or(
        Dim::Term({fmt::format("(({})/({}))", a.Spelling(), b.Spelling())}, 1));
  }
  // Whole multiples of the divisor come out, so that equal sizes are spelt alike.
  Dim quotient = FloorDiv(a.constant_, b.constant_);
  const bool was_lowered = quotient.constant_ != a.constant_ / b.constant_;
  Dim rest = a.constant_ % b.constant_ + (was_lowered ? b.constant_ : 0);
  for (const auto& [factors, coefficient] : a.terms_) {
    if (coefficient % b.constant_ == 0) {
      quotient = quotient + Dim::Term(factors, coefficient / b.constant_);
    } else {
      rest = rest + Dim::Term(factors, coefficient);
    }
  }
  if (rest.is_constant()) return quotient;
  return quotient + Dim::Term({fmt::format("(({})/{})", rest.Spelling(), b.constant_)}, 1);
}

// Every symbol is at least 1, and only a minus sign can make a name that is spelt out negative.
bool Dim::IsNeverNegative() const {
  int64_t least = constant_;
  for (const auto& [factors, coefficient] : terms_) {
    const auto has_minus = [](const std::string& factor) {
      return factor.find('-') != factor.npos;
    };
    const auto is_symbol = [](const std::string& factor) { return factor.starts_with('{'); };
    if (coefficient < 0 || std::ranges::any_of(factors, has_minus)) return false;
    if (least < 0 && std::ranges::all_of(factors, is_symbol)) least += coefficient;
  }
  return least >= 0;
}

Dim IsLess(const Dim& a, const Dim& b) {
  if (a.terms_ == b.terms_) return a.constant_ < b.constant_;
  if ((a - b).IsNeverNegative()) return 0;
  if ((b - a - 1).IsNeverNegative()) return 1;
  return Dim::Term({fmt::format("({}<{})", a.Spelling(), b.Spelling())}, 1);
}

Dim Min(const Dim& a, const Dim& b) {
  if (const Dim less = IsLess(a, b); less.is_constant()) return less == 1 ? a : b;
  const std::string spellings[] = {a.Spelling(), b.Spelling()};
  const auto [first, second] = std::minmax(spellings[0], spellings[1]);
  return Dim::Term({fmt::format("min({},{})", first, second)}, 1);
}

Dim Max(const Dim& a, const Dim& b) {
  const Dim less = Min(a, b);
  if (less == a) return b;
  return less == b ? a : a + b - less;
}

Dim IsEqual(const Dim& a, const Dim& b) { return 1 - IsLess(a, b) - IsLess(b, a); }

Dim Product(const Dims& dims) {
  Dim product = 1;
  for (const Dim& dim : dims) product = product * dim;
  return product;
}

}  // namespace nightbench::engine
