#include "harness/config/backends.h"

#include <fmt/format.h>

#include <cstdlib>
#include <filesystem>
#include <utility>

#include <nlohmann/json.hpp>
#include "harness/base/embedded.h"
#include "harness/base/error.h"
#include "harness/base/installation.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;

Backend Native(std::string baseline) {
  Backend backend{Runtime::kNative, std::move(baseline), {}};
  backend.program.native = backend.program.archivable = true;
  return backend;
}

Backend Python(std::string baseline, bool caches_compile) {
  Backend backend{Runtime::kPython, std::move(baseline), {}};
  backend.program.caches_compile = caches_compile;
  backend.program.lists_modules = true;
  return backend;
}

std::string FindNativeWorker(const BuildSpec& build) {
  if (!build.worker.empty()) return build.worker;
  // Until a commit is built, its cases are planned with the installed worker.
  if (build.folder.empty() || build.folder.starts_with(kTreeMark)) return NativeWorkerPath();
  const fs::path name = NativeWorkerPath().filename();
  for (const fs::path& place : {name, "bin" / name, "build/bin" / name}) {
    if (fs::is_regular_file(build.folder / place)) return build.folder / place;
  }
  throw UsageError(fmt::format("the build's folder {} has no {}, nor has its bin/ or build/bin/",
                               build.folder, name.string()));
}

std::string FindPython(const BuildSpec& build) {
  if (!build.python.empty()) return build.python;
  const char* named = std::getenv("NIGHTBENCH_PYTHON");
  const fs::path python = named && *named ? named : "python3";
  return python.has_parent_path() ? fs::absolute(python) : python;
}

}  // namespace

std::map<std::string, Backend> BuiltInBackends() {
  std::map<std::string, Backend> backends = {
      {"eager", Native("")}, {"compiled", Native("eager")}, {"onednn", Native("eager")}};
  static const auto kPython = nlohmann::json::parse(kEmbeddedFiles.at("backends.json"));
  for (const auto& [name, entry] : kPython.items()) {
    backends[name] = Python(entry.value("baseline", ""), entry.value("compile_cache", false));
  }
  return backends;
}

Program ResolveProgram(const Backend& backend, const BuildSpec& build) {
  Program program = backend.program;
  program.revision = build.revision;
  if (backend.runtime == Runtime::kNative) {
    program.command = {FindNativeWorker(build)};
  } else if (backend.runtime == Runtime::kPython) {
    program.command = {FindPython(build), PythonWorkerPath()};
  } else if (!build.folder.empty()) {
    program.folder = build.folder;
  }

  // Each insert leaves earlier values be: the backend's, the build's, then this process's.
  program.environment.insert(build.environment.begin(), build.environment.end());
  program.environment.merge(TuningEnvironment());
  SplitOffSecrets(program, build.public_names);
  return program;
}

}  // namespace nightbench
