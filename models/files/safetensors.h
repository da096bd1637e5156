#pragma once

#include <filesystem>
#include <fstream>

#include "engine/graph/tensor.h"

namespace nightbench::models {

// Reads tensors one at a time. Every fault is an InvalidModel that names the file.
class SafetensorsFile {
 public:
  explicit SafetensorsFile(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return path_; }
  std::vector<std::string> Names() const;
  std::map<std::string, engine::Shape> Shapes() const;
  double StoredBytes() const;  // Of all its tensors.
  bool Has(const std::string& name) const { return entries_.contains(name); }
  // Floating-point types become float32, and integer types int64.
  engine::Tensor Read(const std::string& name);

 private:
  struct Entry {
    std::string dtype;
    engine::Shape shape;
    int64_t begin;  // In the file.
    int64_t bytes;
  };

  [[noreturn]] void Fail(const std::string& reason) const;

  std::filesystem::path path_;
  std::ifstream stream_;
  std::map<std::string, Entry> entries_;
};

// The tensors must be row-major. The file appears whole or not at all.
void WriteSafetensors(const std::filesystem::path& path, const engine::NamedTensors& tensors);

}  // namespace nightbench::models
