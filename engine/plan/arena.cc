#include "engine/plan/arena.h"

#include <algorithm>
#include <map>

namespace nightbench::engine {
namespace {

int64_t Footprint(const Buffer& buffer) { return kernels::RoundUp(buffer.bytes, 64); }

}  // namespace

// First fit, in the order of the steps: low addresses are reused most, and so stay in cache.
int64_t PlaceInArena(std::span<Buffer> buffers) {
  std::vector<Buffer*> pending;
  for (Buffer& buffer : buffers) {
    if (buffer.kind == Buffer::Kind::kTemporary && !buffer.lifetime.empty() && buffer.bytes > 0) {
      pending.push_back(&buffer);
    }
  }
  std::ranges::stable_sort(pending, {}, [](const Buffer* b) { return b->lifetime.begin; });

  std::map<int64_t, const Buffer*> alive;  // By offset.
  int64_t size = 0;
  for (Buffer* buffer : pending) {
    std::erase_if(alive, [&](const auto& entry) {
      return entry.second->lifetime.end <= buffer->lifetime.begin;
    });
    buffer->offset = 0;
    for (const auto& [offset, other] : alive) {
      if (offset - buffer->offset >= Footprint(*buffer)) break;
      buffer->offset = offset + Footprint(*other);
    }
    alive.emplace(buffer->offset, buffer);
    size = std::max(size, buffer->offset + Footprint(*buffer));
  }
  return size;
}

}  // namespace nightbench::engine
