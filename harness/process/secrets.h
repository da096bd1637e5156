#pragma once

#include <string>

#include "harness/process/environment.h"

namespace nightbench {

// Writes each secret's name in place of its value. Returns whether there was any.
bool Mask(const Environment& secrets, std::string& text);

}  // namespace nightbench
