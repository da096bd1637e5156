// Last night's files and variables, after the user has changed them in place.

#include <gmock/gmock.h>

#include "harness/process/file_view.h"
#include "harness/process/path_watch.h"
#include "tests/harness/program.h"
#include "tests/harness/tiny_onnx.h"

namespace nightbench {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

class Snapshot : public Commands {
 protected:
  void SetUp() override {
    if (!WatchProblem().empty()) GTEST_SKIP() << "no seccomp listener: " << WatchProblem();
    if (!ViewProblem().empty()) GTEST_SKIP() << "no mount namespace: " << ViewProblem();
    config["backends"]["mine"]["worker"] = {"install/nightbench-worker"};
    Cases(R"([{"models": "ranker", "backend": "mine", "threads": 1}])");
  }

  void Write(const std::string& name, const std::string& text) const {
    WriteFileAtomically(At(name), text);
  }

  void Script(const std::string& text) {
    Write("w.sh", "#!/bin/sh\n" + text + "\nexec install/nightbench-worker\n");
    fs::permissions(At("w.sh"), fs::perms::owner_all);
    config["backends"]["mine"]["worker"] = {"./w.sh"};
  }

  static void ExpectPairedLoss(const Result& night, double loss, const std::string& cause) {
    EXPECT_EQ(night.status, 1) << night.errors;
    EXPECT_EQ(night.Row()["paired"], true) << night.Row()["notes"];
    EXPECT_NEAR(night.Row()["change"], loss, 1e-9);
    ASSERT_THAT(night.Kinds(), ElementsAre("regression"));
    EXPECT_THAT(night.Json()["findings"][0]["explanation"]["differences"].dump(), HasSubstr(cause));
  }

  std::string Store(const std::string& command) const {
    return Shell(fmt::format("cd $XDG_STATE_HOME/nightbench && {}", command)).output;
  }
};

TEST_F(Snapshot, ADataFileIsPairedWithLastNightsAndStaysAsTheUserLeftIt) {
  Variable("FAKE_FACTORS") = "tuning.txt";
  Write("tuning.txt", "1");
  Nightly();
  Write("tuning.txt", "1.5");
  ExpectPairedLoss(Nightly(), 0.5, "tuning.txt");
  EXPECT_EQ(ReadFile(At("tuning.txt")), "1.5");

  fs::remove(At("tuning.txt"));
  fs::remove_all(At("install"));
  EXPECT_THAT(Run("repro F1").output, HasSubstr("F1 reproduces"));
  EXPECT_EQ(Run("repro ranker --night previous --json").Json()["latency_ms"], 500);
  EXPECT_FALSE(fs::exists(At("install")));
}

TEST_F(Snapshot, OneEditedModelAmongFourIsTheOnlyLoss) {
  Variable("FAKE_FACTORS") = "model";
  Cases(
      R"([{"models": ["m0.bin", "m1.bin", "m2.bin", "m3.bin"], "backend": "mine", "threads": 1}])");
  for (const char* model : {"m0.bin", "m1.bin", "m2.bin", "m3.bin"}) Write(model, "1");
  Nightly();
  Write("m0.bin", "2");
  const Result night = Nightly();
  ExpectPairedLoss(night, 1, "m0.bin");
  EXPECT_THAT(night.Row(1)["notes"].dump(), HasSubstr("the build did not change"));
}

TEST_F(Snapshot, ALibraryUpgradedInPlaceIsPairedWithoutAnArchive) {
  Nightly();
  Install("1.2");
  ExpectPairedLoss(Nightly(), 0.2, "file libfake.so");
}

TEST_F(Snapshot, SoIsAPluginThatIsLoadedLateAndClosedAgain) {
  Variable("FAKE_MS") = 2;
  Variable("FAKE_PLUGIN") = "./plugin.so";
  fs::copy(kFakes / "library_1.0/libfake.so", At("plugin.so"));
  Nightly();
  fs::copy(kFakes / "library_1.2/libfake.so", At("plugin.so"),
           fs::copy_options::overwrite_existing);
  ExpectPairedLoss(Nightly(), 0.2, "plugin.so");
}

TEST_F(Snapshot, SoAreAScriptAndACommand) {
  Script("export FAKE_MS=100");
  Nightly();
  Script("export FAKE_MS=104");
  ExpectPairedLoss(Nightly(), 0.04, "w.sh");

  config["results"] = "other";
  config["backends"]["mine"] = {{"command", {"sh", "-c", R"(echo "{\"latency_ms\": $(cat ms)}")"}}};
  Write("ms", "10");
  Nightly();
  Write("ms", "11");
  ExpectPairedLoss(Nightly(), 0.1, "/ms");
}

TEST_F(Snapshot, TheOldBuildSeesNoFileThatHasAppearedSince) {
  Variable("FAKE_FACTORS") = "plugins";
  Variable("FAKE_FLAG") = "debug";
  Write("plugins/a", "1.5");
  Nightly();
  Write("plugins/b", "1.5");
  ExpectPairedLoss(Nightly(), 0.5, "plugins/b");
  Run("accept F1 --reason more");
  Write("debug", "");
  ExpectPairedLoss(Nightly(), 1, "debug");
}

TEST_F(Snapshot, TheOldBuildFollowsItsOwnLinks) {
  Variable("FAKE_FACTORS") = "current/cost";
  Write("v1/cost", "1");
  Write("v2/cost", "1.25");
  fs::create_directory_symlink("v1", At("current"));
  Nightly();
  Shell("ln -sfn v2 current; rm -r v1");
  ExpectPairedLoss(Nightly(), 0.25, "v2/cost");
}

TEST_F(Snapshot, SoDoesAnArchivedOne) {
  config["backends"]["mine"]["archive"] = true;
  Variable("FAKE_FACTORS") = "current";
  Write("a", "1");
  Write("b", "1.25");
  fs::create_symlink("a", At("current"));
  Nightly();
  Install("1.2");
  Shell("ln -sfn b current");
  ExpectPairedLoss(Nightly(), 0.5, "libfake.so");
}

TEST_F(Snapshot, ALinkAFolderOrAListingAloneIsAChange) {
  Script(
      "cat a b >/dev/null; read -r ms < link; [ -d debug ] && ms=$((2 * ms))\n"
      "set -- queue/*; export FAKE_MS=$((ms * $#))");
  Write("a", "100\n");
  Write("b", "110\n");
  Write("queue/1", "");
  fs::create_symlink("a", At("link"));
  Nightly();
  Shell("ln -sfn b link");
  ExpectPairedLoss(Nightly(), 0.1, "a link to b");
  Run("accept F1 --reason fine");
  fs::create_directory(At("debug"));
  ExpectPairedLoss(Nightly(), 1, "debug");
  Run("accept F2 --reason fine");
  Write("queue/private-name", "");
  ExpectPairedLoss(Nightly(), 1, "queue");
  EXPECT_EQ(Shell("grep -rl private-name results").output, "");
}

TEST_F(Snapshot, NeitherSideRunsOnWhatTheOtherHasMade) {
  Variable("FAKE_FACTORS") = "out/made";
  for (const std::string condition : {"[ out/made -nt source ] ||", ""}) {
    config["results"] = condition.empty() ? "always" : "if_stale";
    Script("mkdir -p out; " + condition + " cat source > out/made");
    for (const char* cost : {"1", "1.0"}) {
      Write("source", cost);
      EXPECT_EQ(Nightly().status, 0);
    }
    Write("source", "1.15");
    ExpectPairedLoss(Nightly(), 0.15, "source");
    EXPECT_EQ(ReadFile(At("out/made")), "1.15");
  }
}

TEST_F(Snapshot, ASecretInAPathHidesNoFile) {
  for (const std::string secret : {"postgres", "a-long-and-real-secret"}) {
    config["results"] = fmt::format("results{}", secret.size());
    Variable("DB_PASSWORD") = secret;
    Script("read -r ms < $DB_PASSWORD/ms; export FAKE_MS=$ms");
    Write(secret + "/ms", "100\n");
    Nightly();
    Write(secret + "/ms", "10000\n");
    const json row = Nightly().Row();
    EXPECT_EQ(row["verdict"], "slower");
    EXPECT_EQ(row["paired"], true);
  }
  EXPECT_EQ(Shell("grep -rl real-secret results22").output, "");
}

TEST_F(Snapshot, TwoFilesThatSwapContentsAreAChange) {
  Script("read -r a < a; read -r b < b; export FAKE_MS=$a");
  Write("a", "100\n");
  Write("b", "200\n");
  Nightly();
  Write("a", "200\n");
  Write("b", "100\n");
  ExpectPairedLoss(Nightly(), 1, "/a");
}

TEST_F(Snapshot, PythonModulesArePairedWithOrWithoutBytecode) {
  if (Shell("python3 -V").status != 0) GTEST_SKIP() << "there is no python3 in /usr/bin";
  Write("w.py", R"(import json, os, sys
sys.path.append(os.getcwd())
import speed
for line in sys.stdin:
    request = json.loads(line)
    reply = {"ok": True, "seconds": [speed.SECONDS] * request.get("calls", 0)}
    print(json.dumps(reply if request["op"] != "check" else {"ok": False, "error": "unsupported"}), flush=True)
)");
  for (const std::string flag : {"-u", "-B", "-I"}) {
    config["results"] = "results" + flag;
    config["backends"]["mine"]["worker"] = {"python3", flag, "w.py"};
    Write("speed.py", "SECONDS = 0.5");
    Nightly();
    EXPECT_THAT(Nightly().Row()["notes"].dump(), HasSubstr("the build did not change")) << flag;
    Write("speed.py", "SECONDS = 0.52");
    ExpectPairedLoss(Nightly(), 0.04, "speed.py");
    EXPECT_EQ(Shell("python3 -Bc 'import speed; print(speed.SECONDS)'").output, "0.52\n");
  }
}

TEST_F(Snapshot, WhatAWorkerWritesIsNoChangeAndAnUnchangedNightCopiesNothing) {
  Variable("FAKE_TRACE") = "trace";
  Variable("FAKE_STATE") = "starts";
  Variable("FAKE_FACTORS") = "data";
  Write("data/a", "1.0000001");
  Write("data/b", "1.0000001");
  const json first = Nightly().Row();
  const std::string list = "stat -c '%n %i %y' objects/*";
  const std::string objects = Store(list);
  EXPECT_EQ(Store("grep -lx 1.0000001 objects/* | wc -l; stat -c %a ."), "1\n700\n");
  EXPECT_EQ(Shell("grep -rlx 1.0000001 results").output, "");
  EXPECT_EQ(Nightly().Row()["build"], first["build"]);
  EXPECT_EQ(Store(list), objects);
  Install("1.2");
  ExpectPairedLoss(Nightly(), 0.2, "libfake.so");
}

TEST_F(Snapshot, PastTheBudgetTheRowSaysWhyItIsUnpaired) {
  config["snapshot_gb"] = 1e-6;
  EXPECT_THAT(Nightly().Row()["notes"].dump(), HasSubstr("past snapshot_gb"));
  Install("1.2");
  Variable("FAKE_MS") = 50'000;  // More than the real probes could ever blame on the host.
  const json row = Nightly().Row();
  EXPECT_EQ(row["paired"], false);
  EXPECT_EQ(row["verdict"], "slower");
  EXPECT_THAT(row["notes"].dump(),
              HasSubstr("libfake.so has changed, and the snapshots have no copy"));
}

TEST_F(Snapshot, ADamagedCopyIsNeverRun) {
  Variable("FAKE_FACTORS") = "cost";
  Write("cost", "1.0000001");
  Nightly();
  Store("f=$(grep -lx 1.0000001 objects/*); chmod u+w $f; printf 2.0000001 > $f");
  Write("cost", "2.0000001");
  EXPECT_EQ(Nightly().Row()["paired"], false);
}

TEST_F(Snapshot, PruningKeepsWhatAnyResultsFolderNeeds) {
  config["keep_builds"] = 1;
  Variable("FAKE_FACTORS") = "cost";
  for (const char* cost : {"1.0001", "1.0002", "1.0003", "1.0004", "1.0004"}) {
    Write("cost", cost);
    if (cost == std::string("1.0002")) Nightly("--results other");
    Nightly();
  }
  EXPECT_EQ(Store("grep -hx '1.000.' objects/* | sort"), "1.0001\n1.0002\n1.0004\n");
}

TEST_F(Snapshot, TheOldBuildGetsItsOwnSecretsOrElseTonights) {
  Script(
      R"sh([ "$API_TOKEN" = "$(cat $UNSEEN)" ] || exit 1; [ $GRAPH_PASS = fuse_all ] || export FAKE_MS=750)sh");
  const UnseenFile valid("first-token");
  Variable("UNSEEN") = valid.path();
  Variable("API_TOKEN") = "first-token";
  Variable("GRAPH_PASS") = "fuse_all";
  Nightly();
  Variable("GRAPH_PASS") = "disabled";
  ExpectPairedLoss(Nightly(), 0.5, "variable GRAPH_PASS");
  Run("accept F1 --reason off");
  valid.Write("second-token");
  Variable("API_TOKEN") = "second-token";
  const json rotated = Nightly().Row();
  EXPECT_EQ(rotated["paired"], true);
  EXPECT_EQ(rotated["verdict"], "unchanged");
  EXPECT_THAT(rotated["notes"].dump(), HasSubstr("ran with tonight's API_TOKEN, as"));

  // It borrows the token, and not the setting that changed on the same night.
  valid.Write("third-token");
  Variable("API_TOKEN") = "third-token";
  Variable("GRAPH_PASS") = "fuse_all";
  EXPECT_EQ(Nightly().Row()["verdict"], "faster");
  EXPECT_EQ(Shell("grep -rlE 'fuse_all|first-token' results").output, "");
}

TEST_F(Snapshot, ARotatedTokenFileCostsNoPairing) {
  Script(R"sh([ "$(cat token)" = "$(cat $UNSEEN)" ] || exit 1)sh");
  const UnseenFile valid("first");
  Variable("UNSEEN") = valid.path();
  Variable("FAKE_FACTORS") = "cost";
  Write("token", "first");
  Write("cost", "1");
  Nightly();
  valid.Write("second");
  Write("token", "second");
  Write("cost", "1.5");
  ExpectPairedLoss(Nightly(), 0.5, "cost");
}

TEST_F(Snapshot, WithoutItsOldSettingsARowIsNeverUnchanged) {
  Script("[ $GRAPH_PASS = fuse_all ] || export FAKE_MS=550");
  Variable("GRAPH_PASS") = "fuse_all";
  Nightly();
  fs::remove_all(state.path() / "nightbench");
  Variable("GRAPH_PASS") = "fuse_none";
  EXPECT_EQ(Nightly().Row()["verdict"], "inconclusive");
}

TEST_F(Snapshot, APathThatIsNotUtf8IsRestored) {
  Variable("FAKE_FACTORS") = "data";
  Write("data/caf\xe9", "1");
  Nightly();
  Write("data/caf\xe9", "1.5");
  ExpectPairedLoss(Nightly(), 0.5, "data/caf");
}

TEST_F(Snapshot, WithoutNamespacesTheRowSaysWhyItIsUnpaired) {
  const std::string forbidden =
      "unshare -Ur sh -c 'echo 0 > /proc/sys/user/max_user_namespaces && "
      "echo 0 > /proc/sys/user/max_mnt_namespaces && exec \"$nb\" nightly --config c.json --json'";
  if (Shell(forbidden).status != 0) GTEST_SKIP() << "namespaces cannot be forbidden here";
  Install("1.2");
  const json row = Shell(forbidden).Row();
  EXPECT_EQ(row["paired"], false);
  EXPECT_NE(row["verdict"], "unchanged");
  EXPECT_THAT(row["notes"].dump(), HasSubstr("needs user namespaces"));
}

TEST_F(Snapshot, AProjectMovesWithItsRowsAndPairs) {
  Write("a/m.onnx", TinyOnnx());
  Write("a/cost", "1");
  fs::rename(At("install"), At("a/install"));
  config.erase("build");
  Variable("FAKE_FACTORS") = "cost";
  Cases(R"([{"models": "m.onnx", "backend": "mine", "threads": 1}])");
  const std::string key =
      Shell("cp c.json a; \"$nb\" nightly --config a/c.json --json").Row()["key"];
  EXPECT_EQ(key, "m.onnx mine fp32 static t1 b1");
  const Result moved =
      Shell("mv a b:c; printf 1.1 > b:c/cost; \"$nb\" nightly --config b:c/c.json --json");
  ExpectPairedLoss(moved, 0.1, "cost");
  EXPECT_EQ(moved.Row()["key"], key);
}

TEST_F(Snapshot, ANameKeepsARowThroughAnotherFile) {
  Write("v1.onnx", TinyOnnx());
  Write("v2.onnx", TinyOnnx("Tanh"));
  Cases(R"([{"models": "v1.onnx", "backend": "mine", "threads": 1}])");
  Nightly();
  config["cases"][0]["name"] = "ranker";
  const Result named = Nightly();
  EXPECT_EQ(named.Row()["key"], "ranker mine fp32 static t1 b1");
  EXPECT_EQ(named.Row()["verdict"], "unchanged");
  EXPECT_THAT(named.Kinds(), IsEmpty());
  fs::remove(At("v1.onnx"));
  config["cases"][0]["models"] = "v2.onnx";
  Variable("FAKE_MS") = 550;
  ExpectPairedLoss(Nightly(), 0.1, "v1.onnx");
  EXPECT_EQ(Run("history ranker --json").Json()["rows"][0]["nights"].size(), 3);
  config["cases"][0]["models"] = {"v2.onnx", "other"};
  EXPECT_THAT(Nightly().errors, HasSubstr("can name only one model"));
}

// These use the real worker, so they assert on what ran and not on its speed.
TEST_F(Commands, AnEditedOnnxFileIsPairedUnlessItsInputsChangeShape) {
  config = json::parse(R"({"pair_s": 0.01, "budget_s": 0.1,
                           "cases": [{"models": "m.onnx", "threads": 1, "baseline": "none"}]})");
  WriteFileAtomically(At("m.onnx"), TinyOnnx());
  const json first = Nightly().Row();
  WriteFileAtomically(At("m.onnx"), TinyOnnx("Tanh"));
  const json edited = Nightly().Row();
  EXPECT_EQ(edited["paired"], true) << edited["notes"];
  EXPECT_EQ(edited["metrics"]["latency"]["against"]["workload"], first["workload"]);
  EXPECT_NE(edited["workload"], first["workload"]);
  EXPECT_EQ(Run("repro m --night previous --json").Json()["workload"], first["workload"]);
  WriteFileAtomically(At("m.onnx"), TinyOnnx("Tanh", 32));
  EXPECT_EQ(Nightly().Row()["verdict"], "not_comparable");
}

TEST_F(Commands, AbTakesTwoModelFiles) {
  WriteFileAtomically(At("a.onnx"), TinyOnnx());
  WriteFileAtomically(At("b.onnx"), TinyOnnx("Tanh"));
  WriteFileAtomically(At("c.onnx"), TinyOnnx("Tanh", 32));
  const auto ab = [&](const std::string& sides) {
    return Run("ab --threads 1 --pair-time 0.01 --budget 0.1 --json " + sides);
  };
  const json both = ab("--old a.onnx --new b.onnx").Json();
  EXPECT_EQ(both["paired"], true);
  EXPECT_THAT(both["explanations"]["latency"]["differences"].get<std::vector<std::string>>(),
              UnorderedElementsAre(HasSubstr("file a.onnx"), HasSubstr("file b.onnx")));
  EXPECT_EQ(ab("b.onnx --old a.onnx").Json()["paired"], true);
  EXPECT_EQ(ab("--old a.onnx --new c.onnx").Json()["verdict"], "not_comparable");
  EXPECT_THAT(ab("--old a.onnx").errors, HasSubstr("MODEL is required"));
}

TEST_F(Snapshot, AnOrdinaryUserGetsTheSame) {
  if (geteuid() != 0) GTEST_SKIP() << "every other test already runs as one";
  const std::string as_nobody = "setpriv --reuid=65534 --regid=65534 --clear-groups ";
  if (Shell(as_nobody + "unshare -Urm \"$nb\" --version").status != 0)
    GTEST_SKIP() << "nobody has no user namespaces, or cannot reach the program";
  config.erase("build");
  Variable("FAKE_FACTORS") = "cost";
  // Large enough to be mounted.
  const auto night = [&](const std::string& cost) {
    Write("cost", cost + std::string(1 << 20, ' '));
    return Shell("chown -R 65534 . $XDG_STATE_HOME; " + as_nobody +
                 "\"$nb\" nightly --config c.json --json");
  };
  night("1");
  ExpectPairedLoss(night("1.5"), 0.5, "cost");
}

}  // namespace
}  // namespace nightbench
