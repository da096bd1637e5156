// The checks of the host, by `doctor` and before a first night.

#include <gmock/gmock.h>
#include "tests/harness/program.h"

namespace nightbench {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST_F(Commands, TheSelftestComesBeforeTheFirstNightOnACpu) {
  fs::copy(NIGHTBENCH_BIN_DIR "/nightbench", At("install"));
  fs::rename(At("install/nightbench-worker"), At("install/fake"));
  WriteFileAtomically(At("install/nightbench-worker"), R"(#!/bin/sh
    read -r request
    case $request in *selftest*) ;; *) { echo "$request"; cat; } | "${0%/*}/fake"; exit; esac
    ok=$(cat verdict)
    echo "{\"ok\": true, \"passed\": $ok, \"kernels\": [{\"name\": \"gemm\", \"target\": \"AVX2\", \"passed\": $ok}]}"
  )");
  fs::permissions(At("install/nightbench-worker"), fs::perms::owner_all);
  config.erase("build");
  const auto run = [&](const char* verdict, const std::string& arguments) {
    WriteFileAtomically(At("verdict"), verdict);
    return Shell("install/nightbench " + arguments);
  };
  EXPECT_EQ(run("false", "doctor --selftest").status, 1);
  const Result refused = run("false", "nightly --config c.json");
  EXPECT_EQ(refused.status, 3);
  EXPECT_THAT(refused.errors, HasSubstr("gemm on AVX2"));
  EXPECT_EQ(run("true", "nightly --config c.json").status, 0);
  EXPECT_EQ(run("false", "nightly --config c.json").status, 0) << "it ran again";
}

TEST_F(Commands, DoctorNamesEveryCheck) {
  EXPECT_THAT(Run("doctor --json").Each("checks", "name"),
              ElementsAre("governor", "turbo", "smt", "isolated_cpus", "huge_pages", "quota",
                          "load", "file_watch", "namespaces", "bf16", "counters"));
}

}  // namespace
}  // namespace nightbench
