#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace nightbench::kernels {

// What the operands of convolutions and matmuls are rounded to. Their sums are always float32.
enum class Precision { kFp32, kBf16 };

// How a value is stored.
enum class Element { kFloat32, kBf16 };

// The high half of a float.
struct Bf16 {
  uint16_t bits;
};

constexpr int64_t BytesOf(Element element) { return element == Element::kBf16 ? 2 : 4; }

template <class T>
inline constexpr Element kElementOf =
    std::is_same_v<std::remove_const_t<T>, Bf16> ? Element::kBf16 : Element::kFloat32;

// A pointer to elements whose type is known only at run time. `Byte` is std::byte, const or not.
template <class Byte>
struct AnyPointer {
  template <class T>
  using Typed = std::conditional_t<std::is_const_v<Byte>, const T, T>;

  AnyPointer() = default;
  AnyPointer(Byte* start, Element type) : address(start), element(type) {}
  AnyPointer(Typed<float>* floats) : address(reinterpret_cast<Byte*>(floats)) {}
  AnyPointer(Typed<Bf16>* halves)
      : address(reinterpret_cast<Byte*>(halves)), element(Element::kBf16) {}
  operator AnyPointer<const std::byte>() const
    requires(!std::is_const_v<Byte>)
  {
    return {address, element};
  }

  explicit operator bool() const { return address != nullptr; }
  AnyPointer operator+(int64_t count) const {
    return {address + count * BytesOf(element), element};
  }

  template <class T>
  Typed<T>* As() const {
    return reinterpret_cast<Typed<T>*>(address);
  }

  // Calls `action` with a pointer of the real type.
  template <class Action>
  void Visit(const Action& action) const {
    element == Element::kBf16 ? action(As<Bf16>()) : action(As<float>());
  }

  Byte* address = nullptr;
  Element element = Element::kFloat32;
};

using InputPointer = AnyPointer<const std::byte>;
using OutputPointer = AnyPointer<std::byte>;

}  // namespace nightbench::kernels
