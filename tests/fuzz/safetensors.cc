// A safetensors file. An input that starts with "{" is a line of header and then the data, and is
// given its length, which mutation would seldom get right.
#include "models/files/safetensors.h"

#include <cstring>

#include "engine/graph/graph.h"
#include "tests/fuzz/target.h"

namespace nightbench::fuzz {
namespace {

std::string WithLength(std::string_view bytes) {
  const uint64_t length = bytes.find('\n') + 1;
  if (!bytes.starts_with('{')) return std::string(bytes);
  return std::string(reinterpret_cast<const char*>(&length), sizeof length).append(bytes);
}

void Read(const std::filesystem::path& path) {
  models::SafetensorsFile file(path);
  engine::NamedTensors tensors;
  for (const std::string& name : file.Names()) tensors[name] = file.Read(name);
  ++accepted;

  const std::filesystem::path copy = path.parent_path() / "copy";
  std::filesystem::remove(copy);
  models::WriteSafetensors(copy, tensors);
  const bool readable = Accepts<engine::InvalidModel>([&] {
    models::SafetensorsFile again(copy);
    for (const auto& [name, tensor] : tensors) {
      const engine::Tensor read = again.Read(name);
      Expect(read.shape() == tensor.shape() && read.dtype == tensor.dtype &&
                 std::memcmp(read.data<void>(), tensor.data<void>(), tensor.bytes()) == 0,
             "a tensor reads as it was written");
    }
  });
  Expect(readable, "what is written can be read");
}

}  // namespace
}  // namespace nightbench::fuzz

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace nightbench::fuzz;
  Accepts<nightbench::engine::InvalidModel>(
      [&] { Read(AsFile(WithLength(AsBytes(data, size)), "file")); });
  return 0;
}
