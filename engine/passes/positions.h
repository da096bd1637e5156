#pragma once

#include "engine/passes/rewriter.h"

namespace nightbench::engine {

// An integer tensor whose element at an index is the offset, plus each coordinate times its step.
struct Positions {
  Dim offset;
  Dims steps;  // 0 along an axis of size 1.

  // this + factor * other, which has as many axes.
  Positions Plus(const Dim& factor, const Positions& other) const;
};

// What a value is, broadcast to `shape`, if it is made of ranges and sizes alone.
std::optional<Positions> PositionsOf(const Rewriter& rewriter, NodeId value, const Dims& shape);

// The sizes of a value's axes from `start` up to `end`, as a new node.
NodeId AddSizes(Rewriter& rewriter, NodeId value, int64_t start, int64_t end);

}  // namespace nightbench::engine
