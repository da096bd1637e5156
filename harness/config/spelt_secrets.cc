#include "harness/config/spelt_secrets.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "harness/base/text.h"
#include "harness/process/public_variables.h"
#include "harness/process/secrets.h"

namespace nightbench {

bool SpellsOutASecret(const std::vector<std::string>& words) {
  std::string line = fmt::to_string(fmt::join(words, " "));
  if (!LoginIn(line).empty()) return true;
  for (const auto& [name, value] : CurrentEnvironment()) {
    // A config that a script fills in may hold one of our own tokens.
    if (LooksSecret("token", value) && LooksSecret(name, value) && line.find(value) != line.npos) {
      return true;
    }
  }
  std::ranges::replace_if(
      line,
      [](char letter) { return std::string_view("'\"&;?{},").find(letter) != std::string::npos; },
      ' ');
  line = Replace(Replace(Replace(line, " :", ":"), ": ", "= "), "=", "= ");
  const std::vector<std::string_view> pieces = Words(line);
  return std::ranges::adjacent_find(pieces, [](std::string_view name, std::string_view value) {
           const bool assigns = name.ends_with('=');
           const bool takes_a_value = name.starts_with("--") || name == "Bearer" || name == "Basic";
           return (assigns || takes_a_value) &&
                  LooksSecret(name.substr(0, name.size() - assigns), value);
         }) != pieces.end();
}

}  // namespace nightbench
