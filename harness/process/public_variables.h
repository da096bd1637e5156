#pragma once

#include <string>
#include <vector>

#include "harness/process/environment.h"

// A variable's value is a secret unless it is known to be harmless.
namespace nightbench {

// Whether it is a library's tuning variable, or holds a plain number or a switch.
bool IsHarmless(const std::string& name, const std::string& value);

// The variables that are not harmless, and that no name or pattern of `marked` makes public.
Environment SecretsAmong(Environment variables, const std::vector<std::string>& marked = {});

// For text whose secrets are not known, such as a command or what a program has read from a file:
// whether an option or a variable of this name evidently holds one.
bool LooksSecret(std::string_view name, std::string_view value);

}  // namespace nightbench
