#pragma once

#include "engine/worker/case.h"

namespace nightbench::worker {

// The reply to `describe`: what it takes to plan a case of an ONNX file, for any backend.
Json DescribeOnnx(const Case& loaded);

// The reply to `operators`.
Json ListOnnxOperators();

}  // namespace nightbench::worker
