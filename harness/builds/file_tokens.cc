#include "harness/builds/file_tokens.h"

#include <fmt/format.h>

#include <algorithm>

#include "harness/base/files.h"
#include "harness/base/text.h"
#include "harness/builds/conceal.h"
#include "harness/builds/fingerprint.h"
#include "harness/process/procfs.h"
#include "harness/process/public_variables.h"

namespace nightbench {
namespace {

// A file's only word, or any long run of letters and digits.
std::vector<std::string> TokensIn(std::string text) {
  constexpr size_t kShortestAlone = 8, kShortestAmongOthers = 20;
  if (Words(text).size() == 1 && text.size() >= kShortestAlone && !IsHarmless("", text))
    return {text};
  std::ranges::replace_if(
      text, [](unsigned char c) { return !std::isalnum(c) && c != '-' && c != '_'; }, ' ');
  std::vector<std::string> tokens;
  for (const std::string_view word : Words(text)) {
    if (word.size() >= kShortestAmongOthers && word.find_first_of("0123456789") != word.npos)
      tokens.emplace_back(word);
  }
  return tokens;
}

}  // namespace

void FileTokens::Note(const PathCall& call) {
  const bool reads = call.use == PathCall::Use::kRead || call.use == PathCall::Use::kReadWrite;
  if (!reads || call.path.starts_with("/proc/") || call.path.starts_with("/sys/")) return;
  const std::scoped_lock lock(mutex_);
  if (!paths_.insert(call.path).second) return;
  // An old build sees its own copy.
  std::error_code absent;
  const std::string seen = (ProcessFolder(call.thread) / "root").string() + call.path;
  if (IsInstalledSoftware(call.path) ||
      std::filesystem::file_size(seen, absent) >= kLongestGuessable || IsCode(seen)) {
    return;
  }
  for (std::string& token : TokensIn(ReadKernelFile(seen)))
    tokens_[fmt::format("FROM_A_FILE_{}", tokens_.size())] = std::move(token);
}

Environment FileTokens::All() const {
  const std::scoped_lock lock(mutex_);
  return tokens_;
}

}  // namespace nightbench
