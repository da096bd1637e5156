// nightbench-worker: the native backends behind the worker protocol.
#include <unistd.h>

#include <cstdio>
#include <iostream>
#include <nlohmann/json.hpp>

#include "engine/worker/session.h"

#ifdef NIGHTBENCH_JEMALLOC
#include <jemalloc/jemalloc.h>

// Freed memory is kept, so that a warm call takes no page fault, and lies in huge pages.
// MALLOC_CONF in the environment overrides this.
const char* malloc_conf = "dirty_decay_ms:-1,muzzy_decay_ms:-1,oversize_threshold:0,thp:always";
#endif

int main() {
  // Libraries print on stdout (ONEDNN_VERBOSE does), so replies get a descriptor of their own.
  std::FILE* replies = fdopen(dup(STDOUT_FILENO), "w");
  if (replies == nullptr || dup2(STDERR_FILENO, STDOUT_FILENO) < 0) {
    std::perror("nightbench-worker");
    return 1;
  }
  nightbench::worker::Session session;
  for (std::string line; std::getline(std::cin, line);) {
    const std::string reply =
        session.Answer(line).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
    std::fprintf(replies, "%s\n", reply.c_str());
    std::fflush(replies);
  }
  return 0;
}
