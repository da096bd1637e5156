#pragma once

#include "models/model.h"
#include "models/onnx/file.h"

// An ONNX file leaves open how large its inputs are and what they hold. This settles both.
namespace nightbench::models {

// What the user has set.
struct OnnxSettings {
  std::optional<int64_t> batch;
  std::optional<int64_t> seq;
  engine::Sizes dims{};                                    // By the names in the file.
  std::map<std::string, std::array<int64_t, 2>> ranges{};  // The least and the most, by input.
  std::map<std::string, engine::Shape> shapes{};           // Of the inputs, if a file gives them.
  Reserve reserve = [](double) {};
};

enum class Role { kBatch, kChannels, kSide, kSequence, kSum, kOther };

struct Symbol {
  std::string name;  // The batch's is kBatch, whatever the file calls it.
  Role role;
  bool is_named;  // In the settings' `dims`.
};

struct Signature {
  std::vector<InputSpec> inputs;
  std::vector<Symbol> symbols;
  engine::Sizes nominal;

  // Works out the symbols whose names are sums, such as "past + 1", unless they are named.
  void CompleteSums(engine::Sizes& sizes) const;
};

// Throws InvalidModel for a setting that the file has no use for.
Signature SignatureOf(const OnnxFile& file, const OnnxSettings& settings);

}  // namespace nightbench::models
