#pragma once

#include <cstdint>
#include <functional>
#include <type_traits>

namespace nightbench::engine {

// Arithmetic on a model's own numbers. Integers wrap around, where C++ would leave it undefined.
template <class Operation>
struct Wrapping {
  template <class T>
  T operator()(T a, T b) const {
    using Used = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
    return static_cast<T>(Operation()(static_cast<Used>(a), static_cast<Used>(b)));
  }
};

inline constexpr Wrapping<std::plus<>> kPlus;
inline constexpr Wrapping<std::minus<>> kMinus;
inline constexpr Wrapping<std::multiplies<>> kTimes;

}  // namespace nightbench::engine
