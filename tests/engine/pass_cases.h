#pragma once

#include <gtest/gtest.h>

#include "engine/ops/ops.h"
#include "engine/passes/passes.h"
#include "engine/verify/sketch.h"

namespace nightbench::engine {

// A graph, and what a pass must do to it. Whether it fires or declines, results stay the same.
struct PassCase {
  const char* name;
  int (*pass)(Graph&);
  // An operator that is gone afterwards, or null if the pass must decline.
  const Op* removes;
  NodeId (*draw)(Sketch&);
};

inline void PrintTo(const PassCase& pass_case, std::ostream* out) { *out << pass_case.name; }

// A file of cases ends with INSTANTIATE_TEST_SUITE_P(Name, Pass, ::testing::ValuesIn(kCases)).
class Pass : public ::testing::TestWithParam<PassCase> {};

}  // namespace nightbench::engine
