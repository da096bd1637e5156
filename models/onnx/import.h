#pragma once

#include "models/model.h"
#include "models/onnx/file.h"

namespace nightbench::models {

// A line of the docs' table.
struct OnnxOperator {
  std::string name;
  std::string attributes;  // As in OnnxRule.
  std::string limits;
};

// Every operator that can be imported, by name.
std::vector<OnnxOperator> OnnxOperators();

// Those of them that are replaced by the definition that ONNX gives them.
const std::vector<std::string>& ExpandedOperators();

// `shapes` replaces those of the file's inputs. Throws an InvalidModel that lists every node that
// cannot be imported.
ModelGraph ImportGraph(const OnnxFile& file, const std::vector<engine::Dims>& shapes);

}  // namespace nightbench::models
