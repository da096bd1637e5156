#include "harness/config/setting.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "harness/base/error.h"
#include "harness/base/parse_json.h"
#include "harness/base/text.h"
#include "harness/config/config.h"
#include "harness/config/spelt_secrets.h"
#include "harness/process/public_variables.h"
#include "harness/records/json.h"

namespace nightbench {

using nlohmann::json;

constexpr size_t kMaxKeyBytes = 256;
constexpr size_t kMaxLabelBytes = 4096;

json ParseSettings(std::string_view text) {
  try {
    return ParseJson(text, JsonAuthor::kPerson);
  } catch (const std::invalid_argument& error) {
    throw UsageError(error.what());
  }
}

void Setting::AllowKeys(const std::vector<std::string>& keys) const {
  for (const auto& [key, value] : Entries()) {
    if (std::ranges::find(keys, key) == keys.end()) Fail(UnknownName("key", key, keys));
  }
}

Setting Setting::Child(const std::string& key) const {
  return {value_->at(key), where_.empty() ? key : where_ + "." + key, folder_};
}

std::optional<Setting> Setting::Find(const std::string& key) const {
  if (!value_->contains(key) || value_->at(key).is_null()) return std::nullopt;
  return Child(key);
}

Setting Setting::Require(const std::string& key) const {
  if (auto found = Find(key)) return *found;
  Fail(fmt::format("the key '{}' is required", key));
}

std::vector<std::pair<std::string, Setting>> Setting::Entries() const {
  if (!value_->is_object()) Expected("an object");
  RequireFewEntries();
  std::vector<std::pair<std::string, Setting>> entries;
  for (const auto& entry : value_->items()) {
    if (entry.key().size() > kMaxKeyBytes) {
      Fail(fmt::format("a key is longer than {} bytes", kMaxKeyBytes));
    }
    entries.emplace_back(entry.key(), Child(entry.key()));
  }
  return entries;
}

std::vector<Setting> Setting::Each() const {
  if (!IsList()) return {*this};
  RequireFewEntries();
  std::vector<Setting> elements;
  for (const json& element : *value_) {
    elements.emplace_back(element, fmt::format("{}[{}]", where_, elements.size()), folder_);
  }
  return elements;
}

bool Setting::IsList() const { return value_->is_array(); }

bool Setting::IsWord(std::string_view word) const {
  return value_->is_string() && Lowercase(Trim(Text())) == word;
}

std::string Setting::Text() const {
  if (value_->is_number()) return value_->dump();
  if (!value_->is_string()) Expected("a string");
  std::string text = *value_;
  if (text.find('\0') != std::string::npos) Fail("a string cannot hold a zero character");
  return text;
}

std::string Setting::Label() const {
  std::string text(Trim(Text()));
  if (text.empty() || std::ranges::any_of(text, [](unsigned char c) { return c < ' '; })) {
    Fail("expected a name on one line");
  }
  if (text.size() > kMaxLabelBytes) Fail(fmt::format("it is longer than {} bytes", kMaxLabelBytes));
  return text;
}

std::string Setting::Choice(const std::vector<std::string>& choices) const {
  const auto found = std::ranges::find(choices, Lowercase(Label()));
  if (found == choices.end()) Fail(UnknownName("value", Label(), choices));
  return *found;
}

std::string Setting::Path() const { return (folder_ / Label()).lexically_normal(); }

std::string Setting::ExistingPath() const {
  std::error_code unreadable;
  if (!std::filesystem::exists(Path(), unreadable)) Fail(Path() + " does not exist");
  return Path();
}

std::string Setting::PathName() const {
  const std::filesystem::path relative = std::filesystem::path(Path()).lexically_relative(folder_);
  // A file that is named outright, and lies elsewhere, stays there when the project moves.
  return Label().starts_with('/') && *relative.begin() == ".." ? Path() : relative.string();
}

double Setting::Positive() const {
  if (!value_->is_number() || value_->get<double>() <= 0) Expected("a number above 0");
  return *value_;
}

bool Setting::Flag() const {
  if (!value_->is_boolean()) Expected("true or false");
  return *value_;
}

int Setting::Count(int most) const {
  const double number = value_->is_number() ? value_->get<double>() : 0;
  if (number < 1 || number > most || number != static_cast<int>(number)) {
    Expected(fmt::format("a whole number from 1 to {}", most));
  }
  return static_cast<int>(number);
}

double Setting::Seconds() const {
  constexpr double kYear = 365 * 24 * 3600;
  const double seconds = value_->is_number() ? value_->get<double>() : 0;
  if (seconds <= 0 || seconds > kYear) Expected("a number of seconds above 0, and at most a year");
  return seconds;
}

void Setting::RequireNoSecret() const {
  std::vector<std::string> words;
  for (const Setting& word : Each()) words.push_back(word.Text());
  if (!SpellsOutASecret(words)) return;
  Fail("it holds a login, token or password, and would be stored; pass that in 'env'");
}

size_t Setting::Footprint() const {
  constexpr size_t kBytesForEntry = 64;
  const std::string text = Dump(*value_);
  return text.size() + kBytesForEntry * std::ranges::count(text, ',');
}

void Setting::Fail(std::string_view problem) const {
  throw UsageError(where_.empty() ? std::string(problem) : fmt::format("{}: {}", where_, problem));
}

void Setting::RequireFewEntries() const {
  if (value_->size() > kMaxCases) Fail(fmt::format("it has more than {} entries", kMaxCases));
}

void Setting::Expected(std::string_view what) const {
  std::string found =
      value_->is_structured() ? std::string("an ") + value_->type_name() : Dump(*value_);
  // It may be a secret in the wrong place.
  if (value_->is_string() && !IsHarmless("", *value_)) found = "a string";
  Fail(fmt::format("expected {}, not {}", what, found));
}

}  // namespace nightbench
