#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "harness/process/environment.h"

// Tokens, keys, passwords and the logins of URLs reach the processes that need them, and nothing
// that is stored or shown.
namespace nightbench {

// "user:password" in "https://user:password@host/path"; empty if there is none.
std::string_view LoginIn(std::string_view url);

// Whether a variable's name or value says that it must not be stored.
bool IsSecret(const std::string& name, const std::string& value);

// Whether a command spells out a secret: a URL with a login, --password VALUE and the like, or the
// value of a token in this process's environment.
bool HoldsSecret(const std::vector<std::string>& words);

// Hides the secrets of an environment in what its process writes.
class Secrets {
 public:
  explicit Secrets(const Environment& environment);

  // With each one's name in place of its value. The login of any URL and the value in any
  // NAME=VALUE with a secret's name are hidden too, wherever they came from.
  std::string Masked(std::string_view text) const;

 private:
  std::vector<std::pair<std::string, std::string>> names_;  // By spelling, the longest first.
};

}  // namespace nightbench
