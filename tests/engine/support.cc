#include "tests/engine/support.h"

#include <fmt/format.h>
#include <sys/wait.h>

#include <fstream>
#include <sstream>

namespace nightbench::testing {

Scratch::Scratch() {
  std::string pattern = std::filesystem::temp_directory_path() / "nightbench-test-XXXXXX";
  path_ = mkdtemp(pattern.data());
}

Outcome Shell(const std::string& command) {
  std::FILE* pipe =
      popen(command.c_str(), "r");  // NOLINT(bugprone-command-processor): as a user would.
  std::string output;
  for (int c = 0; (c = std::fgetc(pipe)) != EOF;) output += static_cast<char>(c);
  const int status = pclose(pipe);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, output};
}

Outcome Nightbench(const std::string& arguments) {
  const Scratch scratch;
  return Shell(fmt::format("cd '{}' && NIGHTBENCH_LOCK='{}' '{}/nightbench' {}", scratch / "",
                           scratch / "lock", NIGHTBENCH_BIN_DIR, arguments));
}

std::vector<nlohmann::json> AskWorker(const std::vector<nlohmann::json>& requests,
                                      const std::string& command) {
  const Scratch scratch;
  std::ofstream file(scratch / "requests");
  for (const nlohmann::json& request : requests) {
    file << (request.is_string() ? request.get<std::string>() : request.dump()) << '\n';
  }
  file.close();
  std::istringstream lines(Shell(fmt::format("{} < '{}'", command, scratch / "requests")).output);
  std::vector<nlohmann::json> replies;
  for (std::string line; std::getline(lines, line);) replies.push_back(nlohmann::json::parse(line));
  return replies;
}

int CountNodes(const engine::Graph& graph, const engine::Op& op) {
  int count = 0;
  for (engine::NodeId id = 0; id < graph.size(); ++id) count += graph[id].Is(op);
  return count;
}

}  // namespace nightbench::testing
