#include "harness/base/hash.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <xxhash.h>

#include <memory>

#include "harness/base/error.h"
#include "harness/base/files.h"

namespace nightbench {

std::string HashText(std::string_view text) {
  return fmt::format("{:016x}", XXH3_64bits(text.data(), text.size()));
}

std::string HashFile(const std::filesystem::path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  const std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state(XXH3_createState(),
                                                                       XXH3_freeState);
  XXH3_64bits_reset(state.get());
  const auto add = [&](std::string_view block) {
    XXH3_64bits_update(state.get(), block.data(), block.size());
  };
  if (!file || !file.ReadBlocks(add)) ThrowErrno("read " + path.string());
  return fmt::format("{:016x}", XXH3_64bits_digest(state.get()));
}

}  // namespace nightbench
