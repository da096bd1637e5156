#include "harness/process/secrets.h"

#include <gmock/gmock.h>

#include "tests/harness/program.h"

namespace nightbench {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(Secrets, AreToldFromSettingsWithUnluckyNames) {
  for (const auto& [name, value] :
       Environment{{"HF_TOKEN", "hf_abc"},
                   {"DB_PASSWORD", "123456"},
                   {"github_pat", "abcdef"},
                   {"INDEX", "https://me:word@example.org/simple"},
                   {"BLOB", "https://example.org/a?sig=0123456789abcdefghij"}}) {
    EXPECT_TRUE(IsSecret(name, value)) << name;
  }
  for (const auto& [name, value] : Environment{{"FUSION_PASS", "0.25"},
                                               {"CACHE_KEY", "1024"},
                                               {"USE_TOKEN", "False"},
                                               {"HF_TOKEN_PATH", "/home/me/token"},
                                               {"PWD", "/home/me"},
                                               {"REMOTE", "ssh://git@example.org/a"}}) {
    EXPECT_FALSE(IsSecret(name, value)) << name;
  }
  EXPECT_TRUE(HoldsSecret({"bench", "--password", "abcdef"}));
  EXPECT_FALSE(HoldsSecret({"bench", "--eos-token=endoftext", "--password-file", "words.txt"}));
  EXPECT_FALSE(HoldsSecret({"sh", "-c", "bench --api-key=\"$KEY\" https://me:$WORD@example.org"}));
}

TEST(Secrets, AreMaskedInEachSpelling) {
  const Secrets secrets({{"A_TOKEN", "abcd"},
                         {"B_TOKEN", "abcdefgh"},
                         {"C_KEY", "first line\nsecond \"line\""},
                         {"PROXY", "http://me:sesame@proxy"}});
  EXPECT_EQ(secrets.Masked(R"(abcdefgh abcd second \"line\" sesame)"),
            "$B_TOKEN $A_TOKEN $C_KEY $PROXY");
  EXPECT_EQ(secrets.Masked("get https://you:other@host/a, MY_SECRET='unknown' n=1"),
            "get https://$SECRET@host/a, MY_SECRET='$SECRET' n=1");
}

// Every secret holds these letters, at both ends so that half of one is found too.
constexpr const char* kSign = "zqz";

class Leaks : public Commands {
 protected:
  Leaks() {
    Variable("HUB_TOKEN") = "zqz-of-the-build-zqz";
    Variable("MIRROR") = "https://me:zqz-in-a-url-zqz@example.org/a";
    Variable("FILLED_IN") = "zqz-of-our-own-environment-zqz";
  }

  Result WithSecrets(const std::string& arguments) const {
    return Shell(
        "HF_TOKEN=zqz-of-our-own-environment-zqz PIP_INDEX_URL=https://zqz-login-zqz@example.org "
        "OMP_API_KEY=zqz-tuning-zqz PATH=$PWD/mocks:$PATH \"$nb\" " +
        arguments + " > printed 2>&1");
  }

  // The history, logs, reports, exports, archived builds and whatever the command printed.
  void ExpectNoneStored(const std::string& more = "") const {
    const Result found = Shell(fmt::format("grep -ral {} results printed {}", kSign, more));
    EXPECT_EQ(found.status, 1) << found.output << found.errors;
  }

  void Script(const std::string& name, const std::string& text) const {
    WriteFileAtomically(At(name), "#!/bin/sh\n" + text);
    fs::permissions(At(name), fs::perms::owner_all);
  }
};

TEST_F(Leaks, NoneFromWorkersAndCommandsThatPrintTheirEnvironment) {
  Script("loud", R"(
    env >&2; echo "$HUB_TOKEN" | rev > received
    all=$(env | tr '\n"\\' '   ')
    while read -r request; do case $request in
      *'"refuses"'*) echo "{\"ok\": false, \"error\": \"$all\"}" ;;
      *'"garbles"'*) printf '%110s%s\n' '' "$HUB_TOKEN" | tr ' ' . ;;
      *'"crashes"'*) printf '%s%990s' "$HUB_TOKEN" '' | tr ' ' . >&2; exit 1 ;;
      *'"load"'*) echo "{\"ok\": true, \"versions\": {\"$HUB_TOKEN\": \"$all\"}, \"workload\": \"$MIRROR\"}" ;;
      *'"profile"'*) echo "{\"ok\": true, \"operators\": [{\"name\": \"$all\"}]}" ;;
      *'"run"'*) calls=$(echo "$request" | tr -dc 0-9)
                 echo "{\"ok\": true, \"seconds\": [$(yes 0.5 | head -n $calls | paste -sd,)]}" ;;
      *) echo '{"ok": false, "error": "unsupported"}' ;;
    esac; done)");
  Script("bench",
         R"(env >&2; [ $1 = passes ] && echo "{\"latency_ms\": 1, \"workload\": \"$HUB_TOKEN\"}")");
  config["backends"]["loud"] = {{"worker", {"./loud"}}, {"env", {{"DB_PASSWORD", "zqz-own-zqz"}}}};
  config["backends"]["bench"]["command"] = {"./bench", "{model}"};
  config["on_finish"] = "false https://me:zqz-hook-zqz@example.org";
  Cases(
      R"([{"models": ["passes", "refuses", "garbles", "crashes"], "backend": "loud", "threads": 1},
            {"models": ["passes", "fails"], "backend": "bench", "threads": 1},
            {"models": "convnet", "threads": 1}])");
  for (const char* command :
       {"nightly --config c.json --json", "nightly --config c.json",
        "nightly --config c.json --dry-run --json", "report", "history --json"}) {
    WithSecrets(command);
    ExpectNoneStored();
  }
  EXPECT_EQ(ReadFile(At("received")), "zqz-dliub-eht-fo-zqz\n");
  EXPECT_EQ(Shell("grep -rq 'HUB_TOKEN=$HUB_TOKEN' results/*/logs").status, 0);
  EXPECT_EQ(Shell("cat results/*/night.json | grep -c '\"status\": \"pass\"'").output, "6\n");
  EXPECT_TRUE(fs::exists(At("results/builds/objects")));
}

TEST_F(Leaks, NoneWhenNightbenchIsKilledWhileAWorkerRuns) {
  Script("killer", R"(env >&2; read -r a; echo '{"ok": true}'; read -r a
                      kill -KILL $(cut -d' ' -f4 /proc/$PPID/stat); read -r a)");
  config["backends"]["mine"]["worker"] = {"./killer"};
  Cases(R"([{"models": "m", "backend": "mine", "threads": 1}])");
  EXPECT_EQ(WithSecrets("nightly --config c.json").status, 128 + 9);
  EXPECT_EQ(Shell("grep -rq 'HUB_TOKEN=$HUB_TOKEN' results").status, 0);
  ExpectNoneStored();
}

TEST_F(Leaks, NoneFromABuildThatPrintsItsEnvironment) {
  Shell(
      "git init -q repository; git -C repository -c user.name=test -c user.email= commit -q "
      "--allow-empty -m first");
  config["build"].erase("worker");
  config["build"]["git"] = {
      {"repository", "repository"},
      {"command", "set -x; env; echo $HF_TOKEN; : https://me:zqz-typed-zqz@example.org; false"}};
  Cases(R"([{"models": "m", "backend": "mine", "threads": 1}])");
  EXPECT_EQ(WithSecrets("nightly --config c.json --json").status, 1);
  EXPECT_EQ(Shell("grep -q 'HF_TOKEN=$HF_TOKEN' results/source/trees/*.log").status, 0);
  ExpectNoneStored();
}

TEST_F(Leaks, NoneInSlurmsCopyOfTheScript) {
  Script("mocks/sbatch", fmt::format("cat > {0}; SLURM_ARRAY_TASK_ID=0 sh {0} > part-0.log 2>&1",
                                     At("script").string()));
  Script("mocks/squeue", "echo CLUSTER: far");
  config["slurm"]["parts"] = 1;
  EXPECT_EQ(WithSecrets("nightly --config c.json").status, 0) << ReadFile(At("printed"));
  EXPECT_THAT(ReadFile(At("script")), HasSubstr("--partition-id"));
  ExpectNoneStored("script");
}

TEST_F(Leaks, BuildsMayDifferInASecretWhoseValueIsNotShown) {
  const std::string ab = "ab convnet --threads 1 --config c.json ";
  const std::string output = Run(ab + "--old FUSION_PASS=early").output;
  EXPECT_THAT(output, testing::AllOf(HasSubstr("FUSION_PASS: (secret "), Not(HasSubstr("early"))));
  EXPECT_THAT(Run(ab + "--old FUSION_PASS=0.25").output, HasSubstr("FUSION_PASS: 0.25 -> (none)"));
}

TEST_F(Leaks, WhatWouldBeStoredIsRefused) {
  for (const char* word : {"https://me:zqz-zqz@example.org", "zqz-of-our-own-environment-zqz"}) {
    config["backends"]["mine"]["worker"] = {"worker", word};
    EXPECT_EQ(WithSecrets("nightly --config c.json").status, 2);
    EXPECT_THAT(ReadFile(At("printed")),
                testing::AllOf(HasSubstr("pass that in 'env'"), Not(HasSubstr(kSign))));
  }
}

}  // namespace
}  // namespace nightbench
