// Searches on simulated workers, and then the real program on real repositories.

#include "harness/bisect/bisect.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>
#include <spdlog/spdlog.h>

#include "harness/measure/command_output.h"
#include "tests/harness/program.h"
#include "tests/harness/simulated_lab.h"

namespace nightbench {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

class Searches : public testing::Test {
 protected:
  Searches() { spdlog::set_level(spdlog::level::err); }

  // Each planted commit multiplies a figure from there on.
  void Plant(const std::map<int, double>& factors,
             double Behaviour::* figure = &Behaviour::latency_s) {
    lab.behaviour = [=, this](int revision, const Case&) {
      Behaviour does{.noise = noise, .crashes = crashing.contains(revision)};
      for (const auto& [commit, factor] : factors) does.*figure *= revision >= commit ? factor : 1;
      return does;
    };
  }

  Bisection Search(const Symptom& symptom = {Metric::kLatency, Verdict::kSlower},
                   History* journal = nullptr, double seconds = kNever) {
    Lineage lineage;
    for (int i = 0; i < 64; ++i) lineage.commits.push_back({std::to_string(i), ""});
    std::set<size_t> built;
    lineage.is_built = [&](size_t index) { return built.contains(index); };
    lineage.make = [&](size_t index, Seconds) {
      if (broken.contains(index)) throw BuildFailure("it is broken");
      built.insert(index);
      Program program;
      program.revision = std::to_string(index);
      program.command = {"worker"};
      Job job;
      job.build = MakeBuild(program);
      return job;
    };
    History fresh;
    return Bisect({.lab = lab,
                   .history = journal ? *journal : fresh,
                   .night = Night(),
                   .deadline = lab.Now() + seconds},
                  lineage, {}, symptom);
  }

  static std::vector<int> Blamed(const Bisection& bisection) {
    std::vector<int> commits;
    commits.reserve(bisection.culprits.size());
    for (const Culprit& culprit : bisection.culprits)
      commits.push_back(std::stoi(culprit.revision));
    return commits;
  }

  int AnyCommit() { return 1 + static_cast<int>(random() % 63); }

  SimulatedLab lab;
  double noise = 0.01;
  std::set<size_t> broken;
  std::set<int> crashing;
  std::mt19937 random{1};  // NOLINT(bugprone-random-generator-seed): tests must repeat.
};

TEST_F(Searches, FindAFourPercentStepAmongBrokenCommits) {
  constexpr int kTrials = 100;
  int right = 0, builds = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    const int culprit = AnyCommit();
    for (broken.clear(); broken.size() < 3;) {
      const int commit = AnyCommit();
      if (commit != 63 && commit != culprit && commit != culprit - 1) broken.insert(commit);
    }
    Plant({{culprit, 1.04}});
    const Bisection result = Search();
    right += Blamed(result) == std::vector{culprit};
    builds += result.builds;
  }
  EXPECT_GE(right, 98);
  EXPECT_LE(builds, 10 * kTrials);
}

TEST_F(Searches, NameBothOfTwoCulprits) {
  int right = 0;
  for (int trial = 0; trial < 40; ++trial) {
    const std::map<int, double> planted = {{AnyCommit(), 1.04},
                                           {AnyCommit(), trial % 2 ? 1.04 : 1.5}};
    Plant(planted);
    const std::vector<int> blamed = Blamed(Search());
    right += std::ranges::equal(blamed, planted, {}, {}, &std::pair<const int, double>::first);
  }
  EXPECT_GE(right, 38);
}

TEST_F(Searches, BuildOnlyTheEndsOfAChangeThatIsNotThere) {
  Plant({});
  for (int trial = 0; trial < 40; ++trial) {
    const Bisection result = Search();
    EXPECT_EQ(result.conclusion, Conclusion::kNotReproduced);
    EXPECT_EQ(result.builds, 2);
  }
  Plant({{20, 0.9}});
  EXPECT_EQ(Search().conclusion, Conclusion::kNotReproduced);
}

TEST_F(Searches, FollowSpeedupsCompileTimeAndMemory) {
  Plant({{20, 0.9}});
  EXPECT_THAT(Blamed(Search({Metric::kLatency})), ElementsAre(20));
  Plant({{1, 2.3}}, &Behaviour::compile_s);
  EXPECT_THAT(Blamed(Search({Metric::kCompile})), ElementsAre(1));
  Plant({{63, 1.2}}, &Behaviour::memory_mb);
  const Bisection result = Search({Metric::kMemory});
  ASSERT_THAT(Blamed(result), ElementsAre(63));
  EXPECT_NEAR(*result.culprits[0].effect->change, 0.2, 0.01);
}

TEST_F(Searches, NeverTakeACrashForAGoodRun) {
  crashing = {29, 30, 31, 32, 33};
  Plant({{10, 1.08}});
  const Bisection result = Search();
  EXPECT_THAT(Blamed(result), ElementsAre(10));
  EXPECT_THAT(result.skipped, testing::Contains("31: it crashed"));
}

TEST_F(Searches, ReportARangeWhereBrokenCommitsHideTheStep) {
  broken = {40, 41};
  Plant({{41, 1.08}});
  const Bisection result = Search();
  ASSERT_THAT(Blamed(result), ElementsAre(42));
  EXPECT_EQ(result.culprits[0].parent, "39");
  EXPECT_THAT(result.culprits[0].untestable, ElementsAre("40", "41"));
}

TEST_F(Searches, BlameNobodyForASlope) {
  std::map<int, double> slope;
  for (int commit = 1; commit < 64; ++commit) slope[commit] = 1.001;
  noise = 0.004;
  Plant(slope);
  const Bisection result = Search();
  EXPECT_THAT(result.culprits, IsEmpty());
  EXPECT_THAT(result.note, HasSubstr("steps too small"));
}

TEST_F(Searches, FindWhereAFailureBeginsOrEnds) {
  for (int commit = 23; commit < 64; ++commit) crashing.insert(commit);
  broken = {31};
  Plant({});
  Bisection result = Search({});
  ASSERT_THAT(Blamed(result), ElementsAre(23));
  EXPECT_EQ(result.culprits[0].failure, "begins fail_to_run: it crashed");

  crashing = {0, 1, 2};
  result = Search({Metric::kLatency});
  ASSERT_THAT(Blamed(result), ElementsAre(3));
  EXPECT_EQ(result.culprits[0].failure, "ends fail_to_run: it crashed");

  crashing.clear();
  EXPECT_EQ(Search({}).conclusion, Conclusion::kNotReproduced);
}

TEST_F(Searches, FindAFailureThatShowsOnlySometimes) {
  lab.behaviour = [&](int revision, const Case&) {
    return Behaviour{.crashes = revision >= 17 && random() % 3 == 0};
  };
  int right = 0;
  for (int trial = 0; trial < 10; ++trial) right += Blamed(Search({})) == std::vector{17};
  EXPECT_GE(right, 9);
}

TEST_F(Searches, GoOnFromWhereTimeRanOut) {
  Plant({{45, 1.08}});
  const Symptom slower = {Metric::kLatency, Verdict::kSlower};
  const double start = lab.Now();
  Search();
  const double whole_s = lab.Now() - start;

  History journal;
  const Bisection first = Search(slower, &journal, 0.7 * whole_s);
  EXPECT_EQ(first.conclusion, Conclusion::kUnfinished);
  EXPECT_THAT(first.note, HasSubstr("time ran out with the search between"));
  const Bisection second = Search(slower, &journal, 0.7 * whole_s);
  EXPECT_THAT(Blamed(second), ElementsAre(45));
  EXPECT_GT(second.pairs, first.pairs);
}

TEST(BenchmarkOutput, IsTheLastResultAmongOtherLines) {
  const Printed row = ReadBenchmarkOutput(
      "loading\r\ndev,name,batch_size,tag,speedup,abs_latency,compilation_latency\r\n"
      "cpu,first,1,x,1,1,1\r\ncpu,Reformer,16,x,1.28,743.5,74.7\r\n\r\n");
  EXPECT_EQ(row.latency_ms, 743.5);
  EXPECT_EQ(row.compile_s, 74.7);
  EXPECT_EQ(row.batch, 16);
  const Printed bare = ReadBenchmarkOutput("cpu,Reformer,16,1.28,743.5,-2,0.83,371,442,533,7");
  EXPECT_FALSE(bare.compile_s);
  EXPECT_NEAR(*bare.peak_rss_mb, 4215, 1);
  EXPECT_EQ(ReadBenchmarkOutput("\xEF\xBB\xBF{\"latency_ms\": 2}\n{\"step\": 9}\nbye").latency_ms,
            2);
  for (const char* failure :
       {"", "cpu,m,0,0,0", "cpu,m,4,pass,1,1,1,x\ncpu,m,4,1,nan", "cpu,m,4,pass,533,7",
        R"({"latency_ms": 0})", R"({"latency_ms": "2"})"}) {
    EXPECT_THROW(ReadBenchmarkOutput(failure), std::invalid_argument) << failure;
  }
}

RC_GTEST_PROP(BenchmarkOutput, IsAPositiveLatencyOrRefused, (const std::string& text)) {
  for (const char* start : {"", "cpu,m,", "{\"latency_ms\":"}) {
    try {
      RC_ASSERT(ReadBenchmarkOutput(start + text).latency_ms > 0);
    } catch (const std::invalid_argument& refusal) {
      RC_ASSERT(*refusal.what() != '\0');
    }
  }
}

// Its benchmark prints made-up figures, so no test depends on a real timing.
class Repositories : public Commands {
 protected:
  Repositories() {
    Shell("git init -q -b main repository");
    config = json::parse(R"({
        "build": {"git": {"repository": "repository", "command": "echo built >> $BUILDS; . ./make"}},
        "backends": {"mine": {"command": ["./bench", "{model}", "--threads={threads}"]}},
        "cases": [{"models": ["m"], "backend": "mine", "threads": 1}]})");
  }

  void Commit(const std::string& title, int milliseconds, const std::string& more = "") const {
    WriteFileAtomically(At("repository/make"), fmt::format(R"(cat > bench <<'END'
#!/bin/sh
[ "$*" = "m --threads=1" ] && echo '{{"latency_ms": {}, "passed": {}}}'
END
chmod +x bench; {})",
                                                           milliseconds, title != "wrong", more));
    ASSERT_EQ(
        Shell(fmt::format("cd repository; git add .; git -c user.name=test -c user.email= commit "
                          "-q --allow-empty -m '{0}'; git tag -f '{0}'; cd ..",
                          title))
            .status,
        0);
  }

  Result RunOnRepository(const std::string& arguments) const {
    return Shell("BUILDS=$PWD/builds MY_TOKEN=hunter22 GIT_DIR=$PWD/repository/.git \"$nb\" " +
                 arguments + " --config c.json");
  }
  Result Nightly() const { return RunOnRepository("nightly --json"); }
  long Builds() const { return std::ranges::count(ReadFile(At("builds")), '\n'); }
};

TEST_F(Repositories, TwoNightsEndInAFindingThatNamesTheCommit) {
  config["bisect_s"] = 600;
  Commit("first", 100);
  ASSERT_EQ(Nightly().status, 0);
  ASSERT_EQ(Nightly().status, 0);
  EXPECT_EQ(Builds(), 1);

  Commit("harmless", 100);
  Commit("guilty", 108);
  Commit("broken", 108, "false");
  Commit("last", 108);
  WriteFileAtomically(At("repository/make"), "work in progress");
  const std::string listing = "find repository -type f -exec cksum {} + | sort";
  const std::string before = Shell(listing).output;
  const Result night = Nightly();
  EXPECT_EQ(night.status, 1) << night.errors;
  EXPECT_EQ(night.Row()["paired"], true);
  const json bisection = night.Json()["findings"].back()["bisection"];
  ASSERT_EQ(bisection["culprits"].size(), 1) << bisection;
  EXPECT_EQ(bisection["culprits"][0]["title"], "guilty");
  EXPECT_NEAR(bisection["culprits"][0]["effect"]["change"].get<double>(), 0.08, 1e-6);
  EXPECT_EQ(Shell(listing).output, before);
  const std::string id = night.Row()["night"];
  EXPECT_EQ(
      json::parse(ReadFile(At("results/" + id + "/night.json")))["findings"].back()["bisection"],
      bisection);

  const long builds = Builds();
  EXPECT_THAT(RunOnRepository("bisect " + night.Each("findings", "id").back()).output,
              HasSubstr("(guilty): latency +8.0%"));
  EXPECT_THAT(RunOnRepository("nightly").output, HasSubstr("(guilty): latency +8.0%"));
  EXPECT_EQ(Builds(), builds);
  EXPECT_EQ(RunOnRepository("ab m --backend mine --threads 1 --old git:harmless --json")
                .Json()["verdict"],
            "slower");
}

TEST_F(Repositories, AFailedBuildIsAFindingWithItsLog) {
  config["bisect_s"] = 600;
  Commit("first", 100);
  Nightly();
  Commit("breaks", 100, "echo no such header $MY_TOKEN >&2; exit 4");
  Commit("later", 100, "echo no such header $MY_TOKEN >&2; exit 4");
  const Result night = Nightly();
  EXPECT_EQ(night.status, 1) << night.errors;
  EXPECT_EQ(night.Kinds().back(), "failure");  // A note on the host may come first.
  EXPECT_THAT(night.Row()["reason"].get<std::string>(), HasSubstr("no such header $MY_TOKEN"));
  EXPECT_EQ(night.Json()["findings"].back()["bisection"]["culprits"][0]["title"], "breaks");
  EXPECT_EQ(Shell("grep -r hunter22 results").status, 1);
  const std::string id = night.Json()["findings"].back()["id"];
  EXPECT_THAT(RunOnRepository("repro " + id).errors, HasSubstr("has no build to run"));

  Commit("mends", 100);
  EXPECT_THAT(Nightly().Kinds(), testing::Contains("fixed"));
}

TEST_F(Repositories, BisectFindsAWrongAnswerAndChecksItsEnds) {
  Commit("first", 100);
  Commit("second", 100);
  Commit("wrong", 50);
  const std::string bisect = "bisect m --backend mine --threads 1 ";
  EXPECT_THAT(RunOnRepository(bisect + "--good first").output,
              HasSubstr("(wrong): begins fail_accuracy"));
  EXPECT_THAT(RunOnRepository(bisect + "--good first --bad second").output,
              HasSubstr("does not reproduce"));
  EXPECT_THAT(RunOnRepository(bisect + "--good second --bad first").errors,
              HasSubstr("does not come before"));
  EXPECT_THAT(RunOnRepository(bisect + "--good=--all").errors, HasSubstr("has a commit '--all'"));
  EXPECT_EQ(RunOnRepository(bisect + "--good first --deadline 1e-9").status, 3);

  config["build"]["env"]["LD_PRELOAD"] = "{tree}/libabsent.so";
  EXPECT_THAT(Nightly().Row()["reason"].get<std::string>(),
              HasSubstr("was built, but there is no"));
  config["build"]["git"]["branch"] = "absent";
  const Result night = Nightly();
  EXPECT_EQ(night.status, 3);
  EXPECT_THAT(night.errors, HasSubstr("cannot fetch absent"));
}

TEST_F(Commands, BisectTakesReadyMadeBuilds) {
  const Result result =
      Run("bisect convnet --config c.json --threads 1 --build FAKE_MS=500 "
          "--build FAKE_MS=501 --build FAKE_MS=550 --build FAKE_MS=551");
  EXPECT_EQ(result.status, 0) << result.errors;
  EXPECT_THAT(result.output, HasSubstr("suspected build FAKE_MS=550: latency +9.8%"));
}

TEST_F(Commands, ACommandRunsOncePerSideOfAPairAndRecordsItsLibraries) {
  config["backends"]["mine"] = {
      {"command", {"/bin/sh", "-c", "echo run >> trace; echo cpu,m,1,1,$MS,3"}}};
  const std::string library = (kFakes / "library_1.2/libfake.so").string();
  Variable("MS") = "1";
  const json slower = {{"env", {{"MS", "1.1"}, {"LD_PRELOAD", library}}}};
  const std::string ab = "ab m --backend mine --config c.json --old current --json --new ";
  const Result result = Run(ab + ShellQuote(slower.dump()));
  EXPECT_EQ(result.Json()["verdict"], "slower");
  // Identifying each side and asking for a profile take a few runs more.
  EXPECT_LE(Requests("run"), 2 * result.Json()["pairs"].get<int>() + 4);
  EXPECT_THAT(result.Json()["findings"][0].dump(), HasSubstr("file libfake.so: (none) -> "));
  EXPECT_EQ(Run(ab + "MS=0").Json()["status"], "fail_to_run");
}

TEST_F(Commands, ALibraryThatWasAskedForLoadsOrTheRowFails) {
  const auto reason = [&](const char* name, const std::string& value) {
    config["build"]["env"] = {{name, value}};
    const Result result = Run("run convnet --config c.json --json");
    return result.status == 2 ? result.errors : result.Json()["reason"].dump();
  };
  EXPECT_THAT(reason("LD_PRELOAD", "libabsent.so"), HasSubstr("did not load"));
  EXPECT_EQ(reason("LD_PRELOAD", "libm.so.6"), "null");
  EXPECT_THAT(reason("LD_LIBRARY_PATH", kFakes / "library_1.2"),
              HasSubstr("in LD_PRELOAD instead"));
  EXPECT_EQ(reason("LD_LIBRARY_PATH", kFakes / "library_1.0"), "null");
  EXPECT_THAT(reason("LD_LIBRARY_PATH", "absent"), HasSubstr("there is no folder"));
  EXPECT_THAT(reason("PYTHONPATH", "absent"), HasSubstr("there is no folder"));
}

TEST_F(Commands, AbNamesTheDifferencesEvenIfNothingMoved) {
  const Result result = Run("ab convnet --config c.json --old current --new FAKE_KERNEL=other");
  EXPECT_EQ(result.status, 0);
  EXPECT_THAT(result.output, HasSubstr("variable FAKE_KERNEL: (none) -> other"));
}

TEST_F(Commands, TheExampleWorkerRuns) {
  if (Shell("command -v python3").status != 0) GTEST_SKIP() << "there is no python3";
  const Result result = Run("nightly --json --results results --config " +
                            ShellQuote(NIGHTBENCH_SOURCE_DIR "/examples/worker.json"));
  EXPECT_EQ(result.Row()["status"], "pass") << result.output;
  EXPECT_THAT(result.Row()["latency_ms"].dump(), Not("null"));
}

TEST_F(Commands, TheUsersOwnPyTorchModelRuns) {
  fs::copy(NIGHTBENCH_SOURCE_DIR "/examples/model.py", At("mine.py"));
  EXPECT_THAT(Run("run mine.py:encoder").errors, HasSubstr("such as torch-eager"));
  EXPECT_THAT(Run("run mine.py --backend torch-eager").errors,
              HasSubstr("name the model's function"));
  EXPECT_THAT(Run("run absent.py:f --backend torch-eager").errors, HasSubstr("there is no file"));
  const char* python = std::getenv("NIGHTBENCH_PYTHON");
  if (python == nullptr) GTEST_SKIP() << "NIGHTBENCH_PYTHON is not set";
  config["build"] = {{"python", python}};
  const Result result =
      Run("run mine.py:encoder --backend torch-eager --config c.json --batch 5 "
          "--shape dynamic --threads 1 --pair-time 0.01 --json");
  ASSERT_EQ(result.Json()["status"], "pass") << result.output;
  EXPECT_EQ(result.Json()["batch"], 5);
  EXPECT_EQ(result.Json()["sizes_run"].size(), 3);
}

TEST_F(Commands, InstructionCountsRepeat) {
  if (Shell("command -v valgrind").status != 0) GTEST_SKIP() << "there is no valgrind";
  const auto count = [&] {
    const Result result = Run("count squeezenet1_1 --batch 1 --output counts.csv");
    EXPECT_EQ(result.status, 0) << result.errors;
    const std::string row = ReadFile(At("counts.csv"));
    EXPECT_THAT(row,
                testing::StartsWith(
                    "squeezenet1_1_compiled_fp32_static_t1_b1,compile_time_instruction_count,"));
    return ParseNumber<double>(Split(row, ',').back()).value();
  };
  EXPECT_NEAR(count() / count(), 1, 0.005);
}

}  // namespace
}  // namespace nightbench
