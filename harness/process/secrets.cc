#include "harness/process/secrets.h"

#include "harness/base/text.h"

namespace nightbench {

bool Mask(const Environment& secrets, std::string& text) {
  constexpr size_t kShortest = 4;  // A shorter value is a switch with an unlucky name.
  bool found = false;
  for (const auto& [name, secret] : secrets) {
    if (secret.size() < kShortest || text.find(secret) == std::string::npos) continue;
    text = Replace(text, secret, std::string("$").append(name));
    found = true;
  }
  return found;
}

}  // namespace nightbench
