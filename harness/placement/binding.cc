#include "harness/placement/binding.h"

#include <linux/mempolicy.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

namespace nightbench {
namespace {

using Word = unsigned long;
constexpr size_t kWordBits = sizeof(Word) * CHAR_BIT;

std::vector<Word> Mask(const std::vector<int>& indexes) {
  std::vector<Word> mask(std::ranges::max(indexes) / kWordBits + 1);
  for (const int index : indexes) mask[index / kWordBits] |= Word{1} << (index % kWordBits);
  return mask;
}

}  // namespace

bool BindToCpus(const std::vector<int>& cpus) {
  const std::vector<Word> mask = Mask(cpus);
  return syscall(SYS_sched_setaffinity, 0, mask.size() * sizeof(Word), mask.data()) == 0;
}

bool BindMemory(const std::vector<int>& nodes) {
  const std::vector<Word> mask = Mask(nodes);
  // The kernel reads one bit fewer than it is told.
  return syscall(SYS_set_mempolicy, MPOL_BIND, mask.data(), mask.size() * kWordBits + 1) == 0;
}

}  // namespace nightbench
