#include "harness/process/secrets.h"

#include <fnmatch.h>

#include <algorithm>
#include <cctype>
#include <initializer_list>

#include "harness/base/text.h"

namespace nightbench {
namespace {

constexpr size_t kShortest = 4;        // Hiding less would garble the text and protect nothing.
constexpr size_t kShortestToken = 20;  // What a hub or a forge hands out is longer.
constexpr std::string_view kScheme = "://";
constexpr std::string_view kHidden = "$SECRET";

// Tokens, keys and passes are also everyday words of models and compilers.
enum class Hint { kNone, kWeak, kStrong };

Hint HintOf(std::string_view spelt) {
  std::string name = Lowercase(spelt);
  std::ranges::replace(name, '-', '_');
  const auto matches = [&](std::initializer_list<const char*> patterns) {
    return std::ranges::any_of(
        patterns, [&](const char* pattern) { return fnmatch(pattern, name.c_str(), 0) == 0; });
  };
  if (matches({"*_file", "*_path", "*_dir", "pwd", "oldpwd"})) return Hint::kNone;
  if (matches({"*secret*", "*passw*", "*passphrase*", "*credential*", "*apikey*", "*api_key*",
               "*accesskey*", "*_pwd"})) {
    return Hint::kStrong;
  }
  return matches({"*token", "*token_*", "*_pass", "*_key", "*_key_*", "*_auth", "*authorization",
                  "*cookie*", "*_pat", "*_dsn", "*webhook*", "sig", "*_signature"})
             ? Hint::kWeak
             : Hint::kNone;
}

bool IsSwitch(const std::string& value) {
  const std::string word = Lowercase(value);
  return word.size() < kShortest || word == "true" || word == "false" || word == "none";
}

// Where the login of the first URL in `text` lies, and how far the search may skip ahead.
struct Found {
  std::string_view secret;
  size_t end = std::string_view::npos;
};

Found FirstLogin(std::string_view text) {
  const size_t scheme = text.find(kScheme);
  if (scheme == text.npos) return {};
  const size_t start = scheme + kScheme.size();
  const std::string_view authority =
      text.substr(start, text.find_first_of("/ \t\r\n\"", start) - start);
  const size_t at = authority.rfind('@');
  const std::string_view login = authority.substr(0, at == text.npos ? 0 : at);
  const size_t password = login.find(':') + 1;
  const bool only_user = password == 0 && text.substr(0, scheme).ends_with("ssh");
  if (only_user || login.substr(password).starts_with('$')) return {{}, start};
  return {login, start + login.size()};
}

// Likewise the value of the first NAME=VALUE, if its name and length are a secret's.
Found FirstAssigned(std::string_view text) {
  const size_t equals = text.find('=');
  if (equals == text.npos) return {};
  size_t name = equals;
  const auto in_name = [](unsigned char c) { return std::isalnum(c) || c == '_' || c == '-'; };
  while (name > 0 && in_name(text[name - 1])) --name;
  const size_t start = std::min(text.find_first_not_of("'\"", equals + 1), text.size());
  if (equals - name < 3 || text.substr(start).starts_with('$')) return {{}, start};
  const Hint hint = HintOf(text.substr(name, equals - name));
  if (hint == Hint::kNone) return {{}, start};
  const std::string_view value =
      text.substr(start, text.find_first_of(" \t\r\n'\"&;", start) - start);
  const bool is_secret =
      hint == Hint::kStrong ? !IsSwitch(std::string(value)) : value.size() >= kShortestToken;
  return is_secret ? Found{value, start + value.size()} : Found{{}, start};
}

// Those that `text` gives away by its form.
std::vector<std::string_view> EvidentSecrets(std::string_view text,
                                             Found (*first)(std::string_view)) {
  std::vector<std::string_view> secrets;
  for (Found found; (found = first(text)).end != text.npos; text.remove_prefix(found.end)) {
    if (!found.secret.empty()) secrets.push_back(found.secret);
  }
  return secrets;
}

bool HasEvidentSecret(std::string_view text) {
  return !EvidentSecrets(text, FirstLogin).empty() || !EvidentSecrets(text, FirstAssigned).empty();
}

bool IsNamedSecret(const std::string& name, const std::string& value) {
  constexpr size_t kLongestSetting = 8;
  const Hint hint = HintOf(name);
  const bool is_number = value.size() <= kLongestSetting && ParseNumber<double>(value);
  return hint != Hint::kNone && !IsSwitch(value) && (hint == Hint::kStrong || !is_number);
}

// A config that a script fills in may hold one of our tokens under any name.
bool HoldsOwnToken(std::string_view text) {
  if (text.size() < kShortestToken) return false;
  return std::ranges::any_of(CurrentEnvironment(), [&](const auto& variable) {
    const auto& [name, value] = variable;
    return value.size() >= kShortestToken && !value.starts_with('/') &&
           text.find(value) != text.npos && IsNamedSecret(name, value);
  });
}

}  // namespace

std::string_view LoginIn(std::string_view url) { return FirstLogin(url).secret; }

bool IsSecret(const std::string& name, const std::string& value) {
  return IsNamedSecret(name, value) || HasEvidentSecret(value) || HoldsOwnToken(value);
}

bool HoldsSecret(const std::vector<std::string>& words) {
  std::string line;
  for (size_t i = 0; i < words.size(); ++i) {
    const bool takes_next = words[i].starts_with("--") && words[i].find('=') == line.npos &&
                            i + 1 < words.size() && !words[i + 1].starts_with('-');
    line.append(words[i]).push_back(takes_next ? '=' : ' ');
  }
  return HasEvidentSecret(line) || HoldsOwnToken(line);
}

Secrets::Secrets(const Environment& environment) {
  for (const auto& [name, value] : environment) {
    const auto add = [&](std::string_view spelling) {
      if (spelling.size() >= kShortest) names_.emplace_back(spelling, "$" + name);
    };
    for (const std::string_view login : EvidentSecrets(value, FirstLogin)) {
      add(login.substr(login.find(':') + 1));
    }
    for (const std::string_view assigned : EvidentSecrets(value, FirstAssigned)) add(assigned);
    if (!IsNamedSecret(name, value) && !HoldsOwnToken(value)) continue;
    // A program may print a key line by line, or quote it as JSON and Python do.
    for (const std::string_view line : Split(value, '\n')) {
      add(Trim(line));
      add(Replace(Replace(Trim(line), "\\", "\\\\"), "\"", "\\\""));
    }
  }
  std::ranges::sort(names_, std::greater(), [](const auto& entry) { return entry.first.size(); });
}

std::string Secrets::Masked(std::string_view text) const {
  std::string masked(text);
  for (const auto& [spelling, name] : names_) masked = Replace(masked, spelling, name);
  for (const auto first : {FirstLogin, FirstAssigned}) {
    const std::string whole = std::exchange(masked, "");
    size_t copied = 0;
    for (const std::string_view secret : EvidentSecrets(whole, first)) {
      const size_t start = &secret.front() - whole.data();
      masked.append(whole, copied, start - copied).append(kHidden);
      copied = start + secret.size();
    }
    masked.append(whole, copied);
  }
  return masked;
}

}  // namespace nightbench
