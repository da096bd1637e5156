#pragma once

#include <functional>
#include <map>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "harness/base/error.h"

namespace nightbench {

struct Option {
  std::string name;   // "--batch", or "MODEL" for a positional argument, which is required.
  std::string value;  // What help calls its value; empty for a flag or a positional argument.
  std::string help;
  bool required = false;
  std::string aliases = {};  // Other spellings, joined by commas.
  bool repeats = false;
};

// What the user typed, by option name. An accessor throws UsageError for a bad value.
class Arguments {
 public:
  explicit Arguments(std::map<std::string, std::vector<std::string>> given)
      : given_(std::move(given)) {}

  bool Has(const std::string& name) const { return given_.contains(name); }
  std::optional<std::string> Text(const std::string& name) const;
  const std::vector<std::string>& All(const std::string& name) const { return given_.at(name); }
  std::optional<std::string> Choice(const std::string& name,
                                    const std::vector<std::string>& choices) const;
  std::optional<int> Count(const std::string& name, int most) const;  // From 1.
  std::optional<double> Positive(const std::string& name) const;
  std::optional<std::string> ExistingFile(const std::string& name) const;  // Made absolute.

  // Writes the command's result on stdout: the document under --json, else the text.
  void Print(const nlohmann::json& document, std::string_view text) const;

 private:
  std::map<std::string, std::vector<std::string>> given_;
};

struct Subcommand {
  std::string name;
  std::string summary;
  std::string example;          // After "nightbench ".
  std::vector<Option> options;  // Every command also takes --json.
  std::function<ExitStatus(const Arguments&)> run;
};

// In the order of the help.
std::vector<Subcommand> Subcommands();

// A whole number from 1 to `most`, typed as the value of `option`.
int ParseCount(const std::string& option, std::string_view text, int most);

}  // namespace nightbench
