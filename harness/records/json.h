#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "harness/records/build.h"
#include "harness/records/night.h"
#include "harness/records/pair.h"

// The records as JSON: what --json prints, and what the history stores. A key that is absent or
// null keeps its default, so a record may gain fields, but a key never changes its meaning.
namespace nightbench {

#define NIGHTBENCH_DECLARE_JSON(Type)                    \
  void to_json(nlohmann::json& json, const Type& value); \
  void from_json(const nlohmann::json& json, Type& value)  // NOLINT(bugprone-macro-parentheses)

NIGHTBENCH_DECLARE_JSON(Accuracy);
NIGHTBENCH_DECLARE_JSON(Bisection);
NIGHTBENCH_DECLARE_JSON(Build);
NIGHTBENCH_DECLARE_JSON(Case);
NIGHTBENCH_DECLARE_JSON(Figures);
NIGHTBENCH_DECLARE_JSON(Finding);
NIGHTBENCH_DECLARE_JSON(Inspection);
NIGHTBENCH_DECLARE_JSON(Night);
NIGHTBENCH_DECLARE_JSON(Operator);
NIGHTBENCH_DECLARE_JSON(Pair);
NIGHTBENCH_DECLARE_JSON(Program);
NIGHTBENCH_DECLARE_JSON(Row);
NIGHTBENCH_DECLARE_JSON(Task);

// A case as a worker is sent it, without the keys that it leaves open.
nlohmann::json WireCase(const Case& subject);

// Never fails: a worker's log or a path need not be UTF-8.
std::string Dump(const nlohmann::json& json, int indent = -1);

// The public names of the enumerators, in their order.
template <typename Enum>
const std::vector<std::string>& Names();

template <typename Enum>
const std::string& Name(Enum value) {
  return Names<Enum>().at(static_cast<size_t>(value));
}

template <typename Enum>
std::vector<std::string> Names(const std::vector<Enum>& values) {
  std::vector<std::string> names;
  names.reserve(values.size());
  for (Enum value : values) names.push_back(Name(value));
  return names;
}

template <typename Enum>
std::optional<Enum> Named(std::string_view name) {
  for (size_t i = 0; i < Names<Enum>().size(); ++i) {
    if (Names<Enum>()[i] == name) return static_cast<Enum>(i);
  }
  return std::nullopt;
}

}  // namespace nightbench
