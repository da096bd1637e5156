#include "harness/process/secrets.h"

#include <gmock/gmock.h>
#include <random>

#include "harness/base/hash.h"
#include "harness/config/spelt_secrets.h"
#include "harness/process/path_watch.h"
#include "harness/process/public_variables.h"
#include "tests/harness/program.h"

namespace nightbench {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST(Secrets, AreAllValuesThatAreNotKnownToBeHarmless) {
  const Environment secret = {{"GRAPH_PASS", "fuse_all"},
                              {"DB_PASSWORD", "123456"},
                              {"DB_PASS", "84739201"},
                              {"CC", "https://me:word@host"},
                              {"ACCOUNT", "4111111111111111"},
                              {"OMP_API_KEY", "abcdef"},
                              {"TORCHINDUCTOR_REDIS_URL", "redis://:word@host"}};
  Environment all = {{"FUSION_PASS", "0.25"},       {"CACHE_KEY", "1024"},
                     {"USE_TOKEN", "False"},        {"ONEDNN_MAX_CPU_ISA", "AVX2"},
                     {"MALLOC_CONF", "thp:always"}, {"MY_MODE", "fast"}};
  all.insert(secret.begin(), secret.end());
  EXPECT_EQ(SecretsAmong(all, {"MY_*"}), secret);
}

TEST(Secrets, ThatACommandSpellsOutAreFound) {
  using Words = std::vector<std::string>;
  const std::string token = "0123456789abcdefghij";
  for (const Words& words : {Words{"bench", "--password", "abcdef"},
                             {"bench", "--token=" + token},
                             {"curl", "-H", "Authorization: Bearer " + token},
                             {"bench", R"({"password": "abcdef"})"},
                             {"pip", "https://me:a/b@host/x"}}) {
    EXPECT_TRUE(SpellsOutASecret(words)) << words.back();
  }
  for (const Words& words :
       {Words{"bench", "--eos-token=endoftext", "--password-file", "words.txt"},
        {"sh", "-c", "bench --api-key=\"$KEY\" https://me:$WORD@example.org"},
        {"bench", "--pin", "0-15", "http://localhost:8080/a@b", "ssh://git@host/a"}}) {
    EXPECT_FALSE(SpellsOutASecret(words)) << words.back();
  }
}

TEST(Secrets, AreMaskedInEachSpelling) {
  const Secrets secrets({{"A", "abcd"},
                         {"B", "abcdefgh"},
                         {"C", "one line\nthe \"next\""},
                         {"FOLDER", "/usr/bin"},
                         {"PROXY", "http://me:open@proxy"}});
  EXPECT_EQ(secrets.Masked(R"(xabcdefghx abcd abcde the \"next\" open /usr/bin/sh)"),
            "x$Bx $A abcde $C $PROXY /usr/bin/sh");
  EXPECT_EQ(Secrets(Environment{{"A", "Straße99"}}).Masked("Stra\\u00dfe99 Stra\\xc3\\x9fe99"),
            "$A $A");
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

TEST_F(Leaks, AValueIsShownOnlyIfItIsHarmlessOrMarkedPublic) {
  const std::string ab = "ab convnet --threads 1 --config c.json ";
  EXPECT_THAT(Run(ab + "--old PASS=early --new PASS=late").output,
              HasSubstr("variable PASS: (private) -> (private, changed)"));
  EXPECT_THAT(Run(ab + "--old PASS=0.25").output, HasSubstr("PASS: 0.25 -> (none)"));
  config["build"]["public_env"] = {"PASS"};
  EXPECT_THAT(Run(ab + "--old PASS=early --new PASS=late").output,
              HasSubstr("PASS: early -> late"));
}

// The worker prints each variable whole, and also the bare secret that it has taken out of it.
TEST_F(Leaks, NoneUnderRandomNamesAndInRandomWrappings) {
  const std::vector<std::string> wrappings = {"%s",
                                              "--api-key %s --fast",
                                              "Authorization: Bearer %s",
                                              R"({"a": {"b": "%s"}})",
                                              "https://me:a/%s@host/x",
                                              "https://host/hooks/%s",
                                              "host=db;pwd=%s;",
                                              "a:%s",
                                              "-----BEGIN-----\n%s\n-----END-----",
                                              "https://host/?sig=%s&x=1",
                                              "/absent/%s",
                                              "'%s'"};
  const std::vector<std::string> families = {"",     "OMP_",           "ONEDNN_",
                                             "MKL_", "TORCHINDUCTOR_", "my_"};
  std::mt19937 random(15);  // NOLINT(bugprone-random-generator-seed): tests must repeat.
  const auto draw = [&](std::string_view letters, size_t count) {
    std::string text;
    while (text.size() < count) text += letters[random() % letters.size()];
    return text;
  };
  std::string planted;
  const auto plant = [&](const std::string& name) {
    const std::string secret =
        "s" +
        draw("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_",
             11 + random() % 30) +
        "x";
    Variable(name.c_str()) = Replace(wrappings[random() % wrappings.size()], "%s", secret);
    planted += secret + "\n";
    return secret + " ";
  };
  std::vector<std::string> names(40);
  for (std::string& name : names)
    name =
        families[random() % families.size()] + draw("ABCDEFGHIJKLMNOPQRSTUVWXYZ", 3 + random() % 9);
  Script("loud",
         fmt::format(R"(env >&2; cat bare >&2; for word in $(cat bare); do [ -e $word ]; done
                                exec {})",
                     (kFakes / "fake_worker").string()));
  config["backends"]["mine"]["worker"] = {"./loud"};
  Cases(R"([{"models": ["m", "crash"], "backend": "mine", "threads": 1}])");
  for (const int milliseconds : {500, 600}) {
    std::string bare;
    for (const std::string& name : names) bare += plant(name);
    WriteFileAtomically(At("bare"), bare + "\n");
    WriteFileAtomically(At("planted"), planted);
    Variable("FAKE_MS") = milliseconds;
    for (const char* command : {"nightly --json", "status --json", "report", "repro m --json",
                                "repro F1 --json", "compare previous last --json"}) {
      Run(fmt::format("{} --config c.json >> printed 2>&1", command));
    }
    EXPECT_EQ(Shell("grep -raoFf planted results printed").output, "");
  }
  EXPECT_EQ(Run("repro F2").status, 1);
  EXPECT_THAT(ReadFile(At("printed")), HasSubstr(names[0] + ": (private) -> (private, changed)"));
}

TEST_F(Leaks, NoHashLetsAPasswordFileBeGuessed) {
  Script("reader",
         fmt::format("read -r word < password; exec {}", (kFakes / "fake_worker").string()));
  config["backends"]["mine"] = {{"worker", {"./reader"}}, {"files", {"password"}}};
  Cases(R"([{"models": "m", "backend": "mine", "threads": 1}])");
  WriteFileAtomically(At("password"), "hunter2\n");
  const json first = Nightly().Row();
  EXPECT_EQ(Nightly().Row()["build"], first["build"]);
  EXPECT_EQ(Shell("grep -ral -e hunter2 -e " + HashText("hunter2\n") + " results").output, "");
  // With another key, the same files give another id.
  EXPECT_NE(Shell("XDG_STATE_HOME=$PWD/other \"$nb\" nightly --config c.json --json --results b")
                .Row()["build"],
            first["build"]);
}

TEST_F(Leaks, NoneFromAWorkerThatPrintsATokenFile) {
  if (!WatchProblem().empty()) GTEST_SKIP() << "no seccomp listener: " << WatchProblem();
  WriteFileAtomically(At("word"), "zqz-word-zqz\n");
  WriteFileAtomically(At("settings"), "hub = zqz0123456789abcdefzqz\n");
  Script("loud", fmt::format("cat word settings >&2; exec {}", (kFakes / "fake_worker").string()));
  Script("bench", "cat word settings >&2; false");
  config["backends"]["mine"]["worker"] = {"./loud"};
  config["backends"]["bench"]["command"] = {"./bench"};
  Cases(R"([{"models": ["m", "crash"], "backend": ["mine", "bench"], "threads": 1}])");
  WithSecrets("nightly --config c.json");
  EXPECT_THAT(ReadFile(At("printed")), HasSubstr("hub = $FROM_A_FILE"));
  ExpectNoneStored();
}

TEST_F(Leaks, SnapshotsNeverLieInTheResults) {
  config["snapshot_folder"] = "results/private";
  EXPECT_THAT(WithSecrets("nightly --config c.json").status, 0);
  EXPECT_THAT(ReadFile(At("printed")), HasSubstr("lies in the results folder"));
  ExpectNoneStored();
}

TEST_F(Leaks, AValueThatIsAWordOfTheProtocolChangesNoReply) {
  for (const char* word : {"error", "seconds", "passed", "unsupported", "limit"})
    Variable(fmt::format("WORD_{}", word).c_str()) = word;
  Cases(R"([{"models": ["m", "minimal", "partly_wrong"], "backend": "mine", "threads": 1}])");
  const Result night = Nightly();
  EXPECT_THAT(night.Each("rows", "status"), testing::ElementsAre("pass", "pass", "fail_accuracy"));
  EXPECT_EQ(night.Row()["accuracy"]["checks"][0]["error"], 1e-6);
}

TEST_F(Leaks, AFailureIsReplayedWithItsOwnSecrets) {
  Variable("FAKE_FAULT") = "crash";
  Nightly();
  EXPECT_THAT(Run("repro F1").output, HasSubstr("F1 reproduces"));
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
