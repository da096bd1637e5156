// Upstream's files, flags and scripts, through the real program.

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "harness/base/csv.h"
#include "harness/base/error.h"
#include "harness/upstream/readers.h"
#include "tests/harness/program.h"

namespace nightbench {
namespace {

using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;

const fs::path kData = fs::path(NIGHTBENCH_SOURCE_DIR) / "../shared/data";
const std::string kHeader = "dev,name,batch_size,speedup,abs_latency,compilation_latency\n";

class Upstream : public Commands {
 protected:
  void Write(const std::string& name, const std::string& text) const {
    WriteFileAtomically(At(name), text);
  }
  Result Compare(const std::string& before, const std::string& after,
                 const std::string& more = "--json") const {
    Write("old.csv", kHeader + before);
    Write("new.csv", kHeader + after);
    return Run("compare old.csv new.csv " + more);
  }

  // A table of the public data, each row by column name.
  static std::vector<std::map<std::string, std::string>> Table(const std::string& name) {
    const CsvFile file(kData / "comparisons" / (name + ".csv"),
                       [](const CsvFile::Record& record) { return record.cells[0] == "name"; });
    std::vector<std::map<std::string, std::string>> rows(file.records().size() - 1);
    for (size_t i = 0; i < rows.size(); ++i) {
      for (size_t column = 0; const std::string& heading : file.records()[0].cells) {
        rows[i][heading] = file.records()[i + 1].cells[column++];
      }
    }
    return rows;
  }

  Result Replay(const std::string& table) const {
    std::map<std::string, std::string> sides;
    for (auto row : Table(table)) {
      for (const std::string side : {"_old", "_new"}) {
        sides[side] +=
            row.contains("latency_ms" + side)
                ? fmt::format("cpu,{},4,,{},\n", row["name"], row["latency_ms" + side])
                : fmt::format("cpu,{},{},{},{},{}\n", row["name"], row["batch_size" + side],
                              row["speedup" + side], 1e3 * std::stod(row["compiled_s" + side]),
                              row["compile_s" + side]);
      }
    }
    return Compare(sides["_old"], sides["_new"], "--json --output table.csv");
  }

  // Imports one night of TorchBench metrics.
  Result ImportMetrics(int day, const std::map<std::string, double>& latencies) const {
    const std::string name = fmt::format("metrics-202403{}010000.json", day);
    Write(name, json{{"name", "cpu"}, {"metrics", latencies}}.dump());
    Result result = Run("import --json " + name);
    EXPECT_EQ(result.status, 0) << result.errors;
    result.output = result.Json()["nights"][0].dump();
    return result;
  }
};

TEST_F(Upstream, TwoFilesGiveTheFifteenColumnsAndAnUnpairedRegression) {
  const Result result =
      Compare("cpu,net,8,2,100,50\n", "cpu,net,8,1.6,125,40\n", "--json --output table.csv");
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.Kinds(), ElementsAre("regression"));
  EXPECT_EQ(result.Row()["paired"], false);
  EXPECT_THAT(ReadFile(At("table.csv")),
              EndsWith("Compilation_latency_Ratio(old/new)\n"
                       "net,8,1.6,0.125,0.2,40,8,2,0.1,0.2,50,0.8,1,0.8,1.25\n"));
  EXPECT_FALSE(fs::exists(At("results")));
  EXPECT_EQ(Run("compare old.csv new.csv --output new.csv").status, 2);
}

TEST_F(Upstream, FivePercentIsFlaggedUnlessTheUserSaysOtherwise) {
  EXPECT_EQ(Compare("cpu,net,1,,100,\n", "cpu,net,1,,105,\n").status, 1);
  EXPECT_EQ(Run("compare old.csv new.csv --threshold 10").status, 0);
  EXPECT_EQ(Compare("cpu,net,1,,100,\n", "cpu,net,1,,104.9,\n").status, 0);
  EXPECT_EQ(Run("compare old.csv new.csv --threshold 3").status, 1);
}

TEST_F(Upstream, FailuresAreNewKnownOrFixedAndNeverMissing) {
  const Result result = Compare("cpu,a,4,2,9,1\ncpu,b,0,0,0,0\ncpu,c,0,0,0,0\n",
                                "cpu,a,0,0,0,0\ncpu,b,0,0,0,0\ncpu,c,0,0,0,0\ncpu,C,4,2,9,1\n");
  EXPECT_THAT(result.Kinds(), ElementsAre("fixed", "failure"));
  EXPECT_EQ(result.Json()["findings"][1]["models"], json{"a"});
  EXPECT_EQ(Compare("cpu,a,2,2,9,1\n", "cpu,a,1,1,19,1\n").Row()["verdict"], "not_comparable");
}

TEST_F(Upstream, EmptyTruncatedOrNonFiniteInputNeverPasses) {
  const std::string rows =
      "cpu,a,4,2.000000,9.000000,1.500000\ncpu,b,4,2.000000,9.000000,1.500000\n";
  ASSERT_EQ(Compare(rows, rows).status, 0);
  const std::string whole = kHeader + rows;
  for (size_t size = 0; size + 1 < whole.size(); size += size < kHeader.size() ? 20 : 1) {
    Write("new.csv", whole.substr(0, size));
    EXPECT_NE(Run("compare old.csv new.csv").status, 0) << whole.substr(0, size);
  }
  for (const std::string bad : {"nan", "inf", "-3", "", "1e999", "\"1,234\""}) {
    const Result result = Compare(rows, "cpu,a,4,2," + bad + ",1\n");
    EXPECT_EQ(result.status, 2) << bad;
    EXPECT_THAT(result.errors, HasSubstr("new.csv, line 2"));
  }
  for (const char* bad : {"{}", "[", R"({"metrics": {"a_latency": NaN}})", R"({"metrics": {}})"}) {
    Write("m.json", bad);
    EXPECT_EQ(Run("import m.json").status, 2) << bad;
  }
}

TEST_F(Upstream, AFileFromASpreadsheetReadsTheSame) {
  const Result clean = Compare("cpu,net,8,2,100,50\n", "cpu,net,8,1.625,1250.5,40\n");
  Write("new.csv",
        "\xEF\xBB\xBFLast night, on the big host;;;;;\r\n;;;;;\r\n"
        "DEV;Name;Batch_Size;SPEEDUP;Abs_Latency;Compilation_Latency\r\n\r\n"
        "CPU;\"NET\";8,0;1,625;1250,5;40\r\n;;;;;\r\n");
  EXPECT_EQ(Run("compare old.csv new.csv --json").output, clean.output);
}

TEST_F(Upstream, AnyNameSurvivesOurCsvAndNoBytesCrashTheReader) {
  EXPECT_TRUE(rc::check([&] {
    const std::string name =
        *rc::gen::elementOf(std::string("=+-@x")) +
        *rc::gen::container<std::string>(rc::gen::elementOf(std::string("ab,;\"'= \n<"))) + "z";
    Write("a.csv", kHeader + "cpu," + CsvText(name) + ",1,2,3,4\n");
    RC_ASSERT(ReadUpstream(At("a.csv"), {}).rows.at(0).executed.model == name);
    Write("a.csv", kHeader + *rc::gen::container<std::string>(
                                 rc::gen::elementOf(std::string("01.,,,;\"\n-["))));
    try {
      RC_ASSERT(!ReadUpstream(At("a.csv"), {}).rows.empty());
    } catch (const UsageError& error) {
      RC_ASSERT(std::string(error.what()).find("a.csv") != std::string::npos);
    }
  }));
}

TEST_F(Upstream, NightlyFoldersImportInOrderWithAccuracyAndVersions) {
  for (const auto& [day, latency, accuracy] :
       {std::tuple(3, 100, "pass"), std::tuple(4, 120, "fail_accuracy")}) {
    const std::string log = fmt::format("2023_12_0{}/inductor_log/", day);
    const std::string stem = "_cf_logs_1/inductor_timm_models_amp_inference_cpu_";
    Write(log + "version.csv", fmt::format("name,branch,commit\ntorch,main,abc{}\n", day));
    Write(fmt::format("{}single_thread{}performance.csv", log, stem), kHeader + "cpu,a,1,2,9,1\n");
    Write(fmt::format("{}multi_threads{}performance.csv", log, stem),
          fmt::format("{}cpu,a,8,,{},1\ncpu,b,8,2,9,1\n", kHeader, latency));
    Write(fmt::format("{}multi_threads{}accuracy.csv", log, stem),
          fmt::format("dev,name,batch_size,accuracy\ncpu,a,4,pass\ncpu,b,4,{}\n", accuracy));
  }
  EXPECT_THAT(Run("import .").errors, HasSubstr("several nights"));
  ASSERT_EQ(Run("import 2023_12_04 2023_12_03 --threads 56").status, 0);
  EXPECT_THAT(Run("history a --json").Each("rows", "key"),
              ElementsAre("a inductor amp static t1 b1", "a inductor amp static t56 b8"));
  const std::string issue = ReadFile(At("results/2023-12-04/report.md"));
  EXPECT_THAT(issue, testing::StartsWith("# 1 new failure, 1 regression: b, a, on 2023-12-04\n"));
  EXPECT_THAT(issue, HasSubstr("| torch | abc4 | abc3 |"));
  EXPECT_THAT(Run("import 2023_12_03 --threads 56").output, HasSubstr("imported before"));
  EXPECT_THAT(Run("import 2023_12_03 --date 2023-12-01").errors, HasSubstr("oldest first"));
  EXPECT_EQ(Run("import 2023_12_03 --date 2024-02-30").status, 2);
}

TEST_F(Upstream, ARowThatFlipsBetweenTwoLevelsIsUnstable) {
  ImportMetrics(10, {{"net-eval_latency", 10}});
  ImportMetrics(11, {{"net-eval_latency", 12}});
  ImportMetrics(12, {{"net-eval_latency", 10}});
  EXPECT_THAT(ImportMetrics(13, {{"net-eval_latency", 12}}).Kinds(), ElementsAre("unstable"));
}

TEST_F(Upstream, ANightsExportsReadBackAsItsRows) {
  ASSERT_EQ(Nightly().status, 0);
  Install("1.2");
  const std::string id = Nightly().Json()["night"]["id"];
  const fs::path files = At("results") / id / "upstream";
  const std::string stem = files / "static_1_threads/compiled_float32_inference_cpu_";
  EXPECT_THAT(ReadFile(stem + "performance.csv"),
              HasSubstr("\ncpu,convnet,1,2.000000,600.000000,2.000000,"));
  EXPECT_THAT(ReadFile(stem + "accuracy.csv"), EndsWith("\ncpu,convnet,1,pass,0,1,0,0,0,0,0\n"));
  EXPECT_THAT(ReadFile(stem + "comparison.csv"),
              EndsWith("\nconvnet,1,2,0.6,1.2,2,1,2,0.5,1,2,1,0.83,0.83,1\n"));
  EXPECT_EQ(ReadUpstream(files, {}).rows.at(0).key, "convnet compiled fp32 static t1 b1");
}

TEST_F(Upstream, RunTakesUpstreamsFlags) {
  Variable("FAKE_TRACE") = At("trace");
  const std::string run =
      "run --config c.json --inference --performance -dcpu --only convnet -t 1 --batch-size 3 "
      "--amp --dynamic-shapes --dynamic-batch-only --timeout 90 --output out.csv --timing ";
  const Result result = Run(run + "-n5");
  EXPECT_THAT(result.output, HasSubstr("convnet compiled amp dynamic t1 b3")) << result.errors;
  EXPECT_THAT(result.output, EndsWith("TIMING: fold:2 entire_frame_compile:2 total_wall_time:2\n"));
  EXPECT_GE(Requests("run convnet"), 2 * 5);
  Run(run + "-n50");
  EXPECT_GE(Requests("run convnet"), 2 * 55);
  EXPECT_EQ(std::ranges::count(ReadFile(At("out.csv")), '\n'), 3);
  EXPECT_THAT(Run(run + "--float32").errors, HasSubstr("--amp contradicts --float32"));
  EXPECT_THAT(Run("run convnet --output c.json").errors, HasSubstr("other columns"));
}

TEST_F(Upstream, SingleRunEndsWithTheHeaderAndRow) {
  const auto single = [&](const std::string& words) {
    return Run("single-run --config c.json " + words);
  };
  const Result timed = single(
      "single inference performance timm_models convnet float32 last "
      "dynamic cpp 16 on");
  EXPECT_THAT(timed.output, testing::StartsWith("Testing with dynamic shapes.\nTesting with cpp "
                                                "wrapper.\nTesting with compiled.\n"
                                                "single-thread testing....\n"));
  EXPECT_THAT(timed.output,
              testing::ContainsRegex(
                  "cudagraph_skips\ncpu,convnet,1,2.000000,500.000000(,[0-9.]+){11}\n$"));
  const Result both =
      single("all inference accuracy torchbench convnet amp first static default 4");
  EXPECT_THAT(both.output, HasSubstr("cpu,convnet,4,pass,0,1,0,0,0,0,0\n2. single-thread"));
  for (const auto& [words, cause] : std::map<std::string, std::string>{
           {"multiple/single", "choose multiple or single"},
           {"multiple training", "only the forward pass"},
           {"single inference accuracy timm_models conv_net", "did you mean 'convnet'"},
           {"single inference accuracy timm_models convnet float32 first dinamic", "'dynamic'"}}) {
    const Result refused = single(words);
    EXPECT_EQ(refused.status, 2);
    EXPECT_THAT(refused.errors, HasSubstr(cause));
  }
}

TEST_F(Upstream, CheckGivesUpstreamsLinesAndExpectations) {
  Write("e.csv",
        "a,instruction count,11011111111,0.01\n\nb, memory, 10011111111,0.1\n"
        "c,it's,100,0.1\nd,x,123456,0.1\n");
  Write("r.csv",
        "a,instruction count,9011111111\nb,memory,20011111111\nc,it's,107\n"
        "d,x,123999\ne,x,1\n");
  const Result result = Run("check e.csv r.csv o.csv");
  EXPECT_EQ(result.status, 1);
  for (const char* line :
       {"WIN: benchmark ('a', 'instruction count') failed, actual result 9011111111 is -18.16% "
        "lower than expected 11011111111 ±1.00% please update the expected results.\n\n",
        "REGRESSION: benchmark ('b', 'memory') failed, actual result 20011111111 is 99.89% higher "
        "than expected 10011111111 ±+10.00% if this",
        "PASS: benchmark ('c', \"it's\") pass, actual result 107 +7.00% is within expected 100 ±10",
        "MISSING REGRESSION TEST: benchmark ('e', 'x')", "stored at path:o.csv and printed"}) {
    EXPECT_THAT(result.output, HasSubstr(line));
  }
  EXPECT_EQ(ReadFile(At("o.csv")),
            "a,instruction count,9011000000,0.01\n\n\n\nb,memory,20010000000,0.1\n\n\n\n"
            "c,it's,107,0.1\n\n\n\nd,x,123456,0.1\n\n\n\n");
  const Result again = Run("check o.csv r.csv o.csv");
  EXPECT_EQ(again.status, 0);
  EXPECT_THAT(again.output, EndsWith("\nAll benchmarks passed\n"));

  for (const char* bad : {"", "z,x,1\n", "a,instruction count,nan\n", "a,b,1\na,b,1\n"}) {
    Write("r.csv", bad);
    EXPECT_EQ(Run("check e.csv r.csv unwritten.csv").status, 1) << bad;
    EXPECT_FALSE(fs::exists(At("unwritten.csv")));
  }
}

class PublicData : public Upstream {
  void SetUp() override {
    if (!fs::exists(kData)) GTEST_SKIP() << kData << " is absent";
  }
};

TEST_F(PublicData, EachReportedTableGetsItsAnswer) {
  const Result rexnet = Replay("pytorch-115346");
  EXPECT_THAT(rexnet.Kinds(), ElementsAre("regression"));
  EXPECT_EQ(rexnet.Row()["metrics"]["baseline"]["verdict"], "unchanged");
  EXPECT_THAT(ReadFile(At("table.csv")), EndsWith(",0.87,1,0.86,0.97\n"));

  const Result batches = Replay("pytorch-108999");
  EXPECT_EQ(batches.Row()["verdict"], "not_comparable");
  EXPECT_THAT(batches.Kinds(), IsEmpty());

  const json hidden = Replay("pytorch-109703").Row()["metrics"];
  EXPECT_EQ(hidden["latency"]["verdict"], "slower");
  EXPECT_EQ(hidden["baseline"]["verdict"], "slower");
  EXPECT_EQ(hidden["speedup"]["verdict"], "unchanged");

  EXPECT_THAT(Replay("pytorch-115824").Kinds(), ElementsAre("regression", "compile_time"));
  for (const auto& [table, models] : {std::pair("pytorch-95034", 3), {"pytorch-126665", 2}}) {
    const Result family = Replay(table);
    EXPECT_THAT(family.Kinds(), ElementsAre("regression")) << table;
    EXPECT_EQ(family.Json()["findings"][0]["models"].size(), models) << table;
  }
}

TEST_F(PublicData, ThreeNoisyNightsEndInOneUnstableNote) {
  const std::array tables = {"torchbench-2211", "torchbench-2212", "torchbench-2214"};
  const auto name = [](auto& row) {
    return fmt::format("test_{}[{}-cpu-{}]_latency", row["test"], row["name"], row["mode"]);
  };
  std::map<std::string, double> latencies;
  for (const char* table : tables) {
    for (auto row : Table(table)) latencies[name(row)] = 100;
  }
  Result last = ImportMetrics(27, latencies);
  for (int day = 28; const char* table : tables) {
    for (auto row : Table(table)) latencies[name(row)] *= 1 + std::stod(row["delta_pct"]) / 100;
    last = ImportMetrics(day++, latencies);
  }
  std::vector<std::string> kinds;
  for (const json night = last.Json(); const json& finding : night["findings"]) {
    if (std::ranges::count(finding["models"], "resnext50_32x4d")) kinds.push_back(finding["kind"]);
  }
  EXPECT_THAT(kinds, ElementsAre("unstable"));
}

TEST_F(PublicData, EveryResultFileIsReadOrRefusedByName) {
  for (const fs::path file : fs::directory_iterator(kData / "upstream-csv")) {
    if (file.extension() != ".csv") continue;
    const std::string name = file.filename();
    const Result result = Run("import --suite " + name + " " + ShellQuote(file.string()));
    const bool results = !name.starts_with("pr_time") && !name.starts_with("expected_speedup");
    EXPECT_EQ(result.status, results ? 0 : 2) << name << result.errors;
    if (!results) EXPECT_THAT(result.errors, HasSubstr(name + " is a "));
  }
}

TEST_F(Upstream, ReadsFilesWithColumnsAddedOrMoved) {
  Write("night/version.csv", "Commit,note,Name,\nabc,,torch,\n");
  Write("night/a_performance.csv", ",,name,abs_latency\n,,m,2\n");
  Write("night/._a_performance.csv", std::string(4, '\0'));
  const Imported night = ReadUpstream(At("night"), {});
  EXPECT_EQ(night.versions.at("torch"), "abc");
  EXPECT_EQ(night.rows.at(0)[Metric::kLatency], 2);

  Write("expected.csv", ",add,count,100,0.1\n");
  Write("result.csv", ";;add;count;101\n");
  EXPECT_THAT(Run("check expected.csv result.csv out.csv").output, HasSubstr("PASS"));

  Write("metrics.json", R"({"metrics": {"m_latency": "2", "m_cmem": "0.5"}})");
  EXPECT_EQ(ReadUpstream(At("metrics.json"), {}).rows.at(0)[Metric::kMemory], 512);
}

TEST_F(Upstream, RowsThatDifferInTheirTagAreDifferentCases) {
  const std::string header = "dev,name,batch_size,tag,speedup,abs_latency\n";
  Write("old.csv", header + "cpu,net,1,plain,1.5,10\ncpu,net,1,frozen,1.5,5\n");
  Write("new.csv", header + "cpu,net,1,plain,1.5,20\ncpu,net,1,frozen,1.5,5\n");
  EXPECT_THAT(Run("compare old.csv new.csv --json").Each("rows", "verdict"),
              ElementsAre("unchanged", "slower"));
  // A tag that names a whole run keeps no row from its counterpart.
  Write("old.csv", header + "cpu,net,1,monday,1.5,10\n");
  Write("new.csv", header + "cpu,net,1,tuesday,1.5,20\ncpu,other,1,new,1.5,20\n");
  EXPECT_EQ(Run("compare old.csv new.csv --json").Row()["verdict"], "slower");
}

TEST_F(Upstream, AnAccuracyRowThatPassesTwiceIsUnchanged) {
  Write("a.csv", "name,accuracy\nnet,pass\n");
  Write("b.csv", "name,accuracy\nnet,pass\nother,pass\n");
  EXPECT_THAT(Run("compare a.csv b.csv --json").Each("rows", "verdict"),
              ElementsAre("unchanged", "new"));
}

TEST_F(Upstream, CheckReadsAResultsFirstThreeCells) {
  Write("expected.csv", "x,count,100,0.1\n");
  Write("result.csv", "x,count,101,0.1\n");
  EXPECT_EQ(Run("check expected.csv result.csv out.csv").status, 0);
  Write("result.csv", "x,count,101,000\n");
  EXPECT_THAT(Run("check expected.csv result.csv out.csv").errors, HasSubstr("it has 4 cells"));
}

}  // namespace
}  // namespace nightbench
