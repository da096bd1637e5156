#include "harness/measure/local_machine.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <nlohmann/json.hpp>

#include "harness/base/files.h"
#include "harness/base/hash.h"
#include "harness/builds/borrow.h"
#include "harness/builds/conceal.h"
#include "harness/builds/fingerprint.h"
#include "harness/host/host.h"
#include "harness/host/memory.h"
#include "harness/host/probes.h"
#include "harness/measure/command_runner.h"
#include "harness/measure/replies.h"
#include "harness/measure/worker_runner.h"
#include "harness/records/json.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;

std::string LogName(const Launch& launch) {
  const std::string name = Key(launch.subject) + (launch.role.empty() ? "" : " " + launch.role);
  std::string plain = name.substr(0, 120);
  std::ranges::replace_if(plain, [](unsigned char c) { return !std::isalnum(c) && c != '_'; }, '-');
  return fmt::format("{}-{:.6}.log", plain, HashText(name));
}

}  // namespace

void LocalMachine::LogTo(const fs::path& folder) {
  fs::create_directories(folder);
  logs_ = fs::absolute(folder);
}

std::unique_ptr<Runner> LocalMachine::Load(const Launch& launch) {
  if (launch.program.one_shot) return RunBenchmarkCommand(*this, snapshots_, launch);
  return StartWorker(*this, snapshots_, launch, logs_.empty() ? "" : logs_ / LogName(launch));
}

bool LocalMachine::Intact(const FileHashes& files) { return FilesIntact(files); }

Build LocalMachine::Conceal(Build whole) {
  return Concealed(std::move(whole),
                   [&](std::string_view text) { return snapshots_.LabelOf(text); });
}

std::string LocalMachine::Keep(const Build& build) {
  archive_.Store(build);
  std::string problem = snapshots_.Keep(build);
  if (problem.empty() && build.program.snapshot && !build.program.native && !WatchProblem().empty())
    return fmt::format("its files cannot be watched ({}); see `nightbench doctor`", WatchProblem());
  return problem;
}

// The archive has only code, so a file of the case that has changed is named by its copy.
std::optional<Launch> LocalMachine::FromArchive(const Build& build, Launch launch) {
  const std::optional<Program> copy = archive_.Find(build);
  if (!copy) return std::nullopt;
  launch.program = *copy;
  for (std::string* file :
       {&launch.subject.model, &launch.subject.weights, &launch.subject.inputs}) {
    const auto recorded = build.files.find(RecordedPath(build, *file));
    if (recorded == build.files.end() || CurrentHash(*file) == recorded->second) continue;
    const auto kept = snapshots_.FindNamed(recorded->second, fs::path(*file).filename());
    if (!kept) return std::nullopt;
    *file = *kept;
  }
  return launch;
}

std::vector<Launch> LocalMachine::WaysToRun(const Build& build, const Launch& launch) {
  const Environment& tonights = launch.program.secrets;
  std::vector<Launch> all;
  for (const std::set<std::string>& borrowed : WhatToBorrow(build, tonights)) {
    Launch at_home = launch;
    at_home.restore = std::make_shared<const Build>(WithBorrowed(build, borrowed, tonights));
    const Build& old = *at_home.restore;
    at_home.program = old.program;
    std::vector<Launch> ways = {at_home};
    if (auto archived = FromArchive(old, launch))
      ways.insert(FilesIntact(old.files) ? ways.end() : ways.begin(), *std::move(archived));
    for (Launch& way : ways) {
      way.inherited = build.inherited;
      way.borrowed = borrowed;
      way.tonights_secrets = tonights;
      all.push_back(std::move(way));
    }
  }
  return all;
}

double LocalMachine::Now() {
  return Seconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

HostRecord LocalMachine::DescribeHost() {
  const Host host = ReadHost();
  return {HostFingerprint(host), AsTexts(host)};
}

std::map<std::string, double> LocalMachine::Probe(const Placement& placement) {
  return RunProbes(placement);
}

Interference LocalMachine::ReadSignals(const Placement& placement) {
  return ReadInterference(placement.cpus);
}

double LocalMachine::FreeMemoryMb(const Placement& placement) {
  return AvailableMemoryMb(placement);
}

}  // namespace nightbench
