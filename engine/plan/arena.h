#pragma once

#include <span>

#include "engine/plan/plan.h"

namespace nightbench::engine {

// Gives each temporary an offset, so that those alive at once do not overlap. Returns the size.
int64_t PlaceInArena(std::span<Buffer> buffers);

}  // namespace nightbench::engine
