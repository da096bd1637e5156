#pragma once

#include <filesystem>

#include <functional>
#include "engine/graph/graph.h"

// An ONNX file as plain structures, so that nothing else needs protobuf's headers.
namespace nightbench::models {

// ONNX's numbers for the element types that the engine holds. The integers are all kept as int64.
enum class OnnxType { kUnknown = 0, kFloat = 1, kInt32 = 6, kInt64 = 7, kBool = 9 };

bool IsSupported(OnnxType type);
std::string NameOf(OnnxType type);

struct OnnxSubgraph;

struct OnnxNode {
  std::string name;
  std::string op;  // With its domain, if that is not ONNX's own.
  // The opset that gave the operator its present form, and whether opset 11 has a newer one.
  int version = 0;
  bool is_obsolete = false;
  std::vector<std::string> inputs;  // An empty name is an absent input.
  std::vector<std::string> outputs;
  // Of the inputs and then the outputs. They are kept here, as two branches may share a name.
  std::vector<OnnxType> types;
  std::vector<std::string> attribute_names;
  engine::Attributes attributes;
  engine::NamedTensors tensors;  // Attributes that are tensors or lists of floats.
  std::vector<OnnxSubgraph> subgraphs;
};

struct OnnxGraph {
  engine::NamedTensors constants;  // Only those of a supported type.
  std::vector<OnnxNode> nodes;
  std::vector<std::string> outputs;
};

struct OnnxSubgraph {
  std::string attribute;
  OnnxGraph graph;
};

struct OnnxInput {
  std::string name;
  // A dimension that is not fixed is a symbol: its own name, or else one such as "image_2".
  engine::Dims shape;
  OnnxType type = OnnxType::kUnknown;
};

struct OnnxFile {
  std::vector<OnnxInput> inputs;
  OnnxGraph graph;
  std::string hash;  // Of the file and its external data.
};

// Is told the bytes that reading will take before they are taken, and may throw std::bad_alloc.
using Reserve = std::function<void(double bytes)>;

// Checks the file with the ONNX library, and inlines its own functions and the operators named in
// `expanded`, which ONNX defines through others. Throws InvalidModel.
OnnxFile ReadOnnxFile(const std::filesystem::path& path, const std::vector<std::string>& expanded,
                      const Reserve& reserve);

}  // namespace nightbench::models
