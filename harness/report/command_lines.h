#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "harness/history/history.h"

// The commands that a report offers, ready for any user to paste into a clean shell.
namespace nightbench {

// Empty for a finding that is not stored, or that is no loss or failure. `config` may be empty.
std::string ReproLine(const Finding& finding, const std::filesystem::path& results,
                      const std::string& config = "");

// Puts this program on the PATH; empty if it is in a place that every shell searches.
std::string PathLine();

class CommandLines {
 public:
  // With no `results` there are no commands.
  CommandLines(const History& history, std::filesystem::path results, std::string config)
      : history_(history), results_(std::move(results)), config_(std::move(config)) {}

  // `repro`, which needs the results folder, and then `run`, which does not. `row` may be null.
  std::vector<std::string> For(const Finding& finding, const Row* row);
  std::vector<std::string> For(const Row& row);

 private:
  const Program& ProgramOf(const std::string& build);
  bool HasSecrets(const Row& row);
  std::string RunLine(const Row& row);

  const History& history_;
  std::filesystem::path results_;
  std::string config_;
  std::map<std::string, Program> programs_;  // By build.
};

}  // namespace nightbench
