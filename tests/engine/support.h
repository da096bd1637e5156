#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "engine/graph/graph.h"

namespace nightbench::testing {

// A folder that is removed with its object.
class Scratch {
 public:
  Scratch();
  ~Scratch() { std::filesystem::remove_all(path_); }
  std::string operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

struct Outcome {
  int status;
  std::string output;

  nlohmann::json json() const { return nlohmann::json::parse(output); }
};

// Runs a shell command and captures its stdout.
Outcome Shell(const std::string& command);

// Runs the real program, under a host lock of its own so that tests can run side by side.
Outcome Nightbench(const std::string& arguments);

inline nlohmann::json Load(const nlohmann::json& wanted) {
  return {{"op", "load"}, {"protocol", 1}, {"case", wanted}};
}

// Sends the requests to one worker, by default the native one, and returns its replies.
std::vector<nlohmann::json> AskWorker(const std::vector<nlohmann::json>& requests,
                                      const std::string& command = NIGHTBENCH_BIN_DIR
                                      "/nightbench-worker");

int CountNodes(const engine::Graph& graph, const engine::Op& op);

// Matches a function that throws this type, with this in its message.
template <class Error = engine::InvalidModel>
auto FailsWith(const std::string& text) {
  return ::testing::ThrowsMessage<Error>(::testing::HasSubstr(text));
}

}  // namespace nightbench::testing
