#pragma once

#include <string>

namespace nightbench {

// An ONNX file of one operator over (batch, width) floats. The harness links no ONNX library, so
// the protobuf is spelt out; every field is under 128 bytes, and so has a length of one byte.
inline std::string TinyOnnx(const std::string& op = "Relu", char width = 64) {
  const auto number = [](int field, char value) {
    return std::string{static_cast<char>(field << 3), value};
  };
  const auto bytes = [](int field, const std::string& value) {
    return std::string{static_cast<char>(field << 3 | 2), static_cast<char>(value.size())} + value;
  };
  const std::string shape = bytes(1, bytes(2, "batch")) + bytes(1, number(1, width));
  const std::string type = bytes(2, bytes(1, number(1, 1) + bytes(2, shape)));
  const std::string node = bytes(1, "x") + bytes(2, "y") + bytes(4, op);
  const std::string graph = bytes(1, node) + bytes(2, "tiny") + bytes(11, bytes(1, "x") + type) +
                            bytes(12, bytes(1, "y") + type);
  return number(1, 8) + bytes(7, graph) + bytes(8, number(2, 17));
}

}  // namespace nightbench
