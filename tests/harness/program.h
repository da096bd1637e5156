#pragma once

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <sys/mman.h>
#include <unistd.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "harness/base/files.h"
#include "harness/base/text.h"
#include "harness/process/command.h"

// Runs the real program in a folder of its own, with real processes of the fake worker.
namespace nightbench {

namespace fs = std::filesystem;
using nlohmann::json;

inline const fs::path kFakes = NIGHTBENCH_FAKE_DIR;

struct Result {
  int status = 0;
  std::string output;
  std::string errors;

  json Json() const { return json::parse(output); }
  json Row(int index = 0) const { return Json().at("rows").at(index); }
  std::vector<std::string> Each(const char* list, const char* key) const {
    std::vector<std::string> values;
    for (const json document = Json(); const json& entry : document.at(list)) {
      values.push_back(entry.at(key));
    }
    return values;
  }
  std::vector<std::string> Kinds() const { return Each("findings", "kind"); }
};

// A file that no snapshot can see, like a service that a worker calls.
class UnseenFile {
 public:
  explicit UnseenFile(const std::string& text) { Write(text); }
  std::string path() const { return fmt::format("/proc/{}/fd/{}", getpid(), file_.get()); }
  void Write(const std::string& text) const { std::ofstream(path()) << text; }

 private:
  Descriptor file_{memfd_create("unseen", MFD_CLOEXEC)};
};

class Commands : public testing::Test {
 protected:
  Commands() {
    Install("1.0");
    config["build"]["worker"] = "install/nightbench-worker";
    config["cases"] = json::parse(R"([{"models": ["convnet"], "threads": 1}])");
    config["backends"]["mine"]["worker"] = {(kFakes / "fake_worker").string()};
  }

  // Replaces the worker and its library, in place.
  void Install(const std::string& version, const std::string& name = "install") const {
    fs::remove_all(At(name));
    fs::create_directories(At(name) / "library_1.0");
    fs::copy(kFakes / "fake_worker", At(name) / "nightbench-worker");
    fs::copy(kFakes / ("library_" + version), At(name) / "library_1.0");
  }

  Environment Variables() const {
    return {{"PATH", "/usr/bin:/bin"},
            {"nb", NIGHTBENCH_BIN_DIR "/nightbench"},
            {"XDG_STATE_HOME", state.path()},
            {"NIGHTBENCH_LOCK", At("lock")}};
  }

  // Runs a shell script in which `nb` is the program, with cron's bare environment.
  Result Shell(const std::string& script) const {
    WriteFileAtomically(At("c.json"), config.dump());
    const CommandResult result =
        RunCommand({.arguments = {"/bin/sh", "-c", fmt::format("{}\necho $? > status", script)},
                    .environment = Variables(),
                    .folder = folder.path()});
    return {std::stoi(ReadFile(At("status"))), result.output, result.errors};
  }
  Result Run(const std::string& arguments) const { return Shell("\"$nb\" " + arguments); }
  Result Nightly(const std::string& more = "") const {
    return Run("nightly --config c.json --json " + more);
  }

  fs::path At(const std::string& name) const { return folder.path() / name; }
  json& Variable(const char* name) { return config["build"]["env"][name]; }
  void Cases(const char* text) { config["cases"] = json::parse(text); }
  long Requests(const std::string& line) const {
    const std::string trace = ReadFile(At("trace"));
    return std::ranges::count(Split(trace, '\n'), line);
  }

  TemporaryFolder folder;
  TemporaryFolder state;  // Holds the snapshots.
  json config;
};

}  // namespace nightbench
