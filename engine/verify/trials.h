#pragma once

#include <span>

#include "engine/verify/sketch.h"

// Small graphs of random, ragged sizes, which between them reach every kernel.
namespace nightbench::engine {

struct Trial {
  std::string_view name;
  // Returns the result.
  NodeId (*draw)(Sketch&);
  // It takes a tenth of a second, and so gets a few seeds only.
  bool is_large = false;
};

std::span<const Trial> Trials();

// The groups that Trials takes from other files.
std::span<const Trial> ImageTrials();
std::span<const Trial> RowTrials();
std::span<const Trial> IndexTrials();

}  // namespace nightbench::engine
