#pragma once

#include "engine/worker/case.h"

namespace nightbench::worker {

// Answers the requests of docs/protocol.md. It holds at most one loaded case.
class Session {
 public:
  // Never throws: a failure becomes a reply.
  Json Answer(const std::string& line);

 private:
  Json Dispatch(const Json& request);
  Json Load(const Json& request);
  Json Run(const Json& request);
  Json Check(const Json& request);
  Json Profile(const Json& request);
  Json SaveOutputs(const Json& request);

  std::optional<Case> case_;
  std::optional<engine::Program> program_;
  bool loading_ = false;
};

}  // namespace nightbench::worker
