#pragma once

#include <filesystem>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

namespace nightbench {

// Parses JSON with comments, within the config's limits. Throws UsageError, also for a repeated
// key.
nlohmann::json ParseSettings(std::string_view text);

// A value in a config, and the way to it. Every accessor throws a UsageError that names both.
class Setting {
 public:
  Setting(const nlohmann::json& value, std::string where, std::filesystem::path folder)
      : value_(&value), where_(std::move(where)), folder_(std::move(folder)) {}

  // Checks that this is an object with no other keys.
  void AllowKeys(const std::vector<std::string>& keys) const;
  std::optional<Setting> Find(const std::string& key) const;
  Setting Require(const std::string& key) const;
  std::vector<std::pair<std::string, Setting>> Entries() const;

  // A list's elements, or a lone value as a list of one.
  std::vector<Setting> Each() const;
  bool IsList() const;
  bool IsWord(std::string_view word) const;

  std::string Text() const;   // A number reads as it is written.
  std::string Label() const;  // Text on one line, and not empty.
  std::string Choice(const std::vector<std::string>& choices) const;
  std::string Path() const;  // Made absolute.
  std::string ExistingPath() const;
  // What a key calls the file: its path from the config, so that a project can move.
  std::string PathName() const;
  bool Flag() const;
  int Count(int most) const;  // From 1.
  double Seconds() const;     // Above 0.
  double Positive() const;

  // For a name or a command that the history stores.
  void RequireNoSecret() const;
  // Roughly the bytes that a copy takes in memory.
  size_t Footprint() const;

  const std::filesystem::path& folder() const { return folder_; }
  [[noreturn]] void Fail(std::string_view problem) const;

 private:
  [[noreturn]] void Expected(std::string_view what) const;
  void RequireFewEntries() const;
  Setting Child(const std::string& key) const;

  const nlohmann::json* value_;
  std::string where_;
  std::filesystem::path folder_;
};

}  // namespace nightbench
