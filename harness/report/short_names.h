#pragma once

#include <map>
#include <span>
#include <string>

#include "harness/records/finding.h"

namespace nightbench {

// A model that is a file is known by its whole path. People are shown only as much of its end as
// tells it from the others: "ranker.onnx", or "bert/model.onnx" beside "t5/model.onnx".
class ShortNames {
 public:
  explicit ShortNames(std::span<const Row> rows, std::span<const Finding> findings = {});

  // The text, with each of those models' paths shortened.
  std::string operator()(std::string text) const;

 private:
  std::map<std::string, std::string> names_;  // By path.
};

// Whether `typed` is the model's name, or an end of its path, with or without the extension.
bool NamesModel(const std::string& typed, const std::string& model);

// Whether each word follows the model in the key, in any letter case.
bool HasWords(const std::string& key, std::span<const std::string_view> words);

}  // namespace nightbench
