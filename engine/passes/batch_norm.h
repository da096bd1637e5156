#pragma once

#include "engine/passes/rewriter.h"

namespace nightbench::engine {

// x * factor + offset, with one of each for a channel.
struct ChannelAffine {
  std::vector<float> factor;
  std::vector<float> offset;
};

// What a batch norm comes down to, if its statistics are constants.
std::optional<ChannelAffine> AffineOfBatchNorm(const Rewriter& rewriter, const Node& norm);

}  // namespace nightbench::engine
