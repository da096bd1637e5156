#pragma once

#include <onnx/defs/parser.h>

#include <string>
#include <string_view>

namespace nightbench::fuzz {

// Seeds are in ONNX's text format, whose first letter can start no protobuf message.
inline std::string AsBinary(std::string_view bytes) {
  onnx::ModelProto model;
  const bool is_text = bytes.starts_with("<ir_version") &&
                       onnx::OnnxParser::Parse(model, std::string(bytes).c_str()).IsOK();
  return is_text ? model.SerializeAsString() : std::string(bytes);
}

}  // namespace nightbench::fuzz
