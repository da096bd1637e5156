// Runs a fuzz target without libFuzzer. Usage: fuzz_NAME SEEDS [FAULTS]
// Every file of the first folder must be accepted, lest the seeds rot. Those of the second once
// showed a fault, and need only be survived.
#include <iterator>

#include "tests/fuzz/target.h"

int main(int argc, char** argv) {
  using nightbench::fuzz::accepted;
  int refused_seeds = 0;
  for (int folder = 1; folder < argc; ++folder) {
    for (const auto& entry : std::filesystem::directory_iterator(argv[folder])) {
      std::printf("%s\n", entry.path().c_str());
      std::fflush(stdout);
      std::ifstream file(entry.path(), std::ios::binary);
      const std::string bytes(std::istreambuf_iterator<char>(file), {});
      const int before = accepted;
      LLVMFuzzerTestOneInput(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
      if (folder > 1 || accepted > before) continue;
      std::puts("  was refused");
      ++refused_seeds;
    }
  }
  return refused_seeds > 0 || accepted == 0;
}
