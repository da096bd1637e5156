#pragma once

#include <limits>
#include <nlohmann/json.hpp>
#include <optional>
#include <type_traits>

// Reads the fields of JSON that another program wrote. A fault is a json::exception.
namespace nightbench {

// Checks every number in `value` that would be stored in an integer of a T. The library would
// round it, or wrap it around.
template <typename T>
void RequireWholeNumbers(const nlohmann::json& value) {
  if constexpr (requires { typename T::mapped_type; }) {
    for (const nlohmann::json& entry : value) RequireWholeNumbers<typename T::mapped_type>(entry);
  } else if constexpr (requires { typename T::value_type; } && !std::is_same_v<T, nlohmann::json> &&
                       !std::is_same_v<T, std::string>) {
    for (const nlohmann::json& entry : value) RequireWholeNumbers<typename T::value_type>(entry);
  } else if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
    const auto number = value.get<long double>();
    if (number < std::numeric_limits<T>::min() || number > std::numeric_limits<T>::max() ||
        number != static_cast<T>(number)) {
      constexpr int kNumberOverflow = 406;
      throw nlohmann::json::out_of_range::create(
          kNumberOverflow, value.dump() + " is not a whole number in range", nullptr);
    }
  }
}

// Nothing if the key is absent or null.
template <typename T>
std::optional<T> OptionalField(const nlohmann::json& object, const char* key) {
  const auto found = object.find(key);
  if (found == object.end() || found->is_null()) return std::nullopt;
  RequireWholeNumbers<T>(*found);
  return std::make_optional<T>(found->get<T>());
}

}  // namespace nightbench
