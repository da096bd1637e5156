#pragma once

#include "models/onnx/signature.h"

namespace nightbench::models {

// By its ending, in any letter case.
bool IsOnnxPath(const std::filesystem::path& path);

// A model in an ONNX file.
class OnnxModel {
 public:
  // Throws InvalidModel for a damaged file, or for settings that do not fit it.
  OnnxModel(std::filesystem::path path, const OnnxSettings& settings);

  // It has no `define`, and its `check_sizes` are final only after Import.
  const Model& model() const { return model_; }
  const engine::Sizes& nominal() const { return signature_.nominal; }
  const std::string& hash() const { return hash_; }
  // ONNX's name for the type of each input.
  const std::vector<std::string>& input_types() const { return input_types_; }
  // The symbol that a case's `seq` stands for.
  std::optional<std::string> SequenceSymbol() const;

  // Keeps as many dimensions symbolic as the graph allows, and gives the others these sizes. Throws
  // InvalidModel, or DynamicSpecialized if `dynamic` needs more. Each call after the first reads
  // the file again, so that the weights need not stay in memory.
  ModelGraph Import(const engine::Sizes& sizes, bool dynamic);

 private:
  using IsFixed = std::function<bool(const Symbol&)>;

  OnnxFile TakeFile();
  ModelGraph ImportWith(const OnnxFile& file, const engine::Sizes& sizes,
                        const IsFixed& is_fixed) const;
  void ChooseCheckSizes(const engine::Sizes& sizes, const IsFixed& is_fixed,
                        const std::function<bool(const engine::Sizes&)>& fits);

  std::filesystem::path path_;
  std::optional<OnnxFile> file_;
  std::string hash_;
  Signature signature_;
  std::vector<std::string> input_types_;
  Model model_;
};

}  // namespace nightbench::models
