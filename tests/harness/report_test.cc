// A night's files and the `history` command, through the real program and a real browser.

#include <SQLiteCpp/SQLiteCpp.h>
#include <gmock/gmock.h>

#include "harness/history/history.h"
#include "harness/report/short_names.h"
#include "tests/harness/program.h"

namespace nightbench {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

const std::string kScript = "<script>document.title='run'</script>";

class Reports : public Commands {
 protected:
  // Returns the folder of the night.
  fs::path RunNight() const {
    return At("results") / Nightly().Json()["night"]["id"].get<std::string>();
  }

  // Two nights, in the second of which each oddly named model is 20% slower, and one crashes.
  fs::path RegressOddNames() {
    config["backends"]["mine"]["worker"] = {At("install/nightbench-worker")};
    config["cases"] = {
        {{"models", {kScript, "=1+1", "a|b`c"}}, {"backend", "mine"}, {"threads", 1}}};
    RunNight();
    Install("1.2");
    config["cases"][0]["models"].push_back("crash");
    return RunNight();
  }

  // 1,000 nights of 300 rows, copied from a real one. Returns the last one's folder. A report reads
  // the whole record of its own night's rows alone, so the others' can be left out.
  fs::path MakeLongHistory() const {
    RunNight();
    RunNight();
    SQLite::Database(At("results/history.sqlite").string(), SQLite::OPEN_READWRITE).exec(R"(BEGIN;
      CREATE TEMP TABLE n AS WITH RECURSIVE c(i) AS
        (SELECT 1 UNION ALL SELECT i + 1 FROM c WHERE i < 1000) SELECT i FROM c;
      CREATE TEMP TABLE night AS SELECT * FROM nights WHERE number = 2;
      CREATE TEMP TABLE one AS SELECT * FROM rows WHERE night = 2;
      DELETE FROM nights; DELETE FROM rows;
      INSERT INTO nights SELECT i, 'n' || i, suite, 1, 0,
        json_set(data, '$.number', i, '$.id', 'n' || i) FROM n, night;
      INSERT INTO rows SELECT n.i, 'm' || (r.i % 25) || ' case ' || r.i, 'm' || (r.i % 25), status,
        host, build || (n.i / 2), baseline_build, workload,
        latency, json_set(figures, '$.latency',
          latency * (1 + (n.i * r.i * 7919 % 101) / 1e4) * iif(n.i > 970, 1.1, 1)), 0, elapsed_s,
        iif(n.i = 1000, json_set(data, '$.key', 'm' || (r.i % 25) || ' case ' || r.i), '')
        FROM n CROSS JOIN n AS r CROSS JOIN one WHERE r.i <= 300;
      COMMIT)");
    return At("results/n1000");
  }
};

class Browser : public Reports {
 protected:
  void SetUp() override {
    if (Shell("command -v chromium").status != 0) GTEST_SKIP() << "chromium is not installed";
  }

  // What the body of a JavaScript function returns in the page, after the page's own script ran.
  json Evaluate(const fs::path& page, const std::string& size, const std::string& body) const {
    WriteFileAtomically(
        At("page.html"),
        ReadFile(page) + "<script>document.body.textContent = 'answer:' + JSON.stringify((() => {" +
            body + "})()) + ':end'</script>");
    const Result result = Shell(
        "HOME=$PWD timeout 100 chromium --headless --no-sandbox --disable-gpu "
        "--disable-background-networking --host-resolver-rules='MAP * ~NOTFOUND' --window-size=" +
        size + " --dump-dom file://$PWD/page.html");
    const size_t start = result.output.rfind("answer:") + sizeof "answer:" - 1;
    return json::parse(result.output.substr(start, result.output.rfind(":end") - start));
  }
};

TEST_F(Reports, OddNamesStayTextInEveryFormat) {
  const fs::path night = RegressOddNames();
  for (const fs::path& file :
       {night / "report.html", night / "junit.xml", At("results/index.html")}) {
    EXPECT_THAT(ReadFile(file), Not(HasSubstr("<script>document"))) << file;
    EXPECT_THAT(ReadFile(file), HasSubstr("&lt;script&gt;document")) << file;
  }
  const std::string issue = ReadFile(night / "report.md");
  EXPECT_THAT(issue, HasSubstr("\n| &lt;script>document.title='run'&lt;/script> mine fp32"));
  EXPECT_THAT(issue, HasSubstr("\n| a\\|b\\`c mine fp32"));
  for (const fs::path file : fs::recursive_directory_iterator(night)) {
    if (file.extension() == ".csv") EXPECT_THAT(ReadFile(file), HasSubstr("'=1+1,")) << file;
  }

  // The repro line, pasted into a shell, runs that very model.
  const size_t line = issue.find("\n    nightbench run '<");
  ASSERT_NE(line, std::string::npos) << issue;
  const std::string words(
      Split(std::string_view(issue).substr(issue.find("run '<", line)), '\n')[0]);
  EXPECT_EQ(Run(words + " --config c.json --json").Json()["model"], kScript);
}

TEST_F(Reports, JunitFailsTheRowsThatRegressedOrCrashed) {
  const std::string junit = ReadFile(RegressOddNames() / "junit.xml");
  EXPECT_THAT(junit, HasSubstr(R"(tests="4" errors="1" failures="3" skipped="0")"));
  EXPECT_THAT(junit, HasSubstr(R"(<failure type="regression" message="latency +20.0%)"));
  EXPECT_THAT(junit, HasSubstr(R"(<error type="fail_to_run")"));
}

TEST_F(Reports, ReportRebuildsAnEarlierNightAsItWas) {
  RunNight();
  Install("1.2");
  const fs::path night = RunNight();
  std::map<fs::path, std::string> files;
  for (const fs::path file : fs::recursive_directory_iterator(night)) {
    if (fs::is_regular_file(file) && file.parent_path() != night / "logs") {
      files[file] = ReadFile(file);
    }
  }
  RunNight();
  fs::remove_all(night);
  ASSERT_EQ(Run("report previous --results \"$PWD/results\"").status, 0);
  EXPECT_EQ(files.size(), 8);
  for (const auto& [file, text] : files) EXPECT_EQ(ReadFile(file), text) << file;
  EXPECT_EQ(Run("report 1999-01-01").status, 2);
}

TEST_F(Reports, ACommitFoundLaterAppearsInTheRebuiltReport) {
  RunNight();
  Install("1.2");
  const fs::path night = RunNight();
  History history(At("results"), History::Access::kWrite);
  Finding finding = history.FindFinding("F1").value();
  Culprit& culprit = finding.bisection.emplace().culprits.emplace_back();
  culprit.revision = std::string(40, 'a');
  culprit.title = "Check bounds";
  history.Save(finding);
  Run("report");
  for (const char* file : {"report.html", "report.md"}) {
    EXPECT_THAT(ReadFile(night / file), HasSubstr("suspected commit aaaaaaaaaaaa (Check bounds)"));
  }
}

TEST_F(Reports, ALongHistoryGivesASmallPageAndItsChangePoint) {
  const fs::path night = MakeLongHistory();
  ASSERT_EQ(Run("report").status, 0);
  EXPECT_LT(fs::file_size(night / "report.html"), 5'000'000);
  EXPECT_THAT(ReadFile(At("results/index.html")), HasSubstr("href=\"n1/report.html\""));
  const Result trend = Run("history M7 --match 32 --json");
  EXPECT_THAT(trend.Each("rows", "key"), ElementsAre("m7 case 32"));
  EXPECT_EQ(trend.Row()["change_points"], json{"n971"});
  EXPECT_THAT(Run("history m7").output,
              testing::ContainsRegex("n971 +5[56][0-9] ms.*change point"));
  EXPECT_THAT(Run("history m77").errors, HasSubstr("did you mean"));
}

TEST_F(Reports, AGeomeanIsAChangeOnlyIfSomeRowChanged) {
  const UnseenFile host("1");
  Variable("FAKE_FACTORS") = host.path();
  RunNight();
  host.Write("1.1");
  const std::string slow_host = Run("nightly --config c.json").output;
  EXPECT_THAT(slow_host,
              testing::ContainsRegex("baseline +no change found +1000 ms -> 1100 ms; 0 of 1"));
  Install("1.2");
  EXPECT_THAT(ReadFile(RunNight() / "report.md"), HasSubstr("| baseline | +20.0% | "));
}

TEST_F(Reports, ANightWithAnUndecidedRowIsNotCalledQuiet) {
  EXPECT_THAT(ReadFile(RunNight() / "report.md"), testing::StartsWith("# First figures"));
  EXPECT_THAT(ReadFile(RunNight() / "report.md"), testing::StartsWith("# A quiet night"));
  config["cases"][0]["batch"] = 2;
  EXPECT_THAT(ReadFile(RunNight() / "report.md"), HasSubstr("1 row without a verdict"));
}

TEST_F(Reports, ARowsRunLineCarriesItsBuildAndBaseline) {
  Variable("FAKE_MS") = 250;
  Cases(R"([{"models": ["convnet"], "threads": 1, "baseline": "none"}])");
  const std::string page = ReadFile(RunNight() / "report.html");
  config["build"].erase("env");
  const auto pasted = [&](const std::string& command) {
    const size_t start = page.find("<code>nightbench " + command) + sizeof "<code>nightbench";
    const std::string words =
        Replace(page.substr(start, page.find('<', start) - start), "&apos;", "'");
    return Run(words + " --config c.json --json").Json();
  };
  for (const json& row : {pasted("run"), pasted("repro")}) {
    EXPECT_EQ(row["latency_ms"], 250);
    EXPECT_EQ(row["speedup"], nullptr);
  }
}

TEST(ShortNames, KeepAsMuchOfAPathAsTellsModelsApart) {
  std::vector<Row> rows;
  for (const char* model : {"/m/bert/model.onnx", "/m/t5/model.onnx", "/m/ranker.onnx", "/a/x.onnx",
                            "/b/a/x.onnx", "resnet18"}) {
    rows.emplace_back().task.subject.model = model;
  }
  EXPECT_EQ(
      ShortNames(rows)("/m/t5/model.onnx /m/ranker.onnx /a/x.onnx /b/a/x.onnx /m/lib.so resnet18"),
      "t5/model.onnx ranker.onnx /a/x.onnx /b/a/x.onnx /m/lib.so resnet18");
  for (const char* typed : {"ranker", "Ranker.onnx", "./m/ranker.onnx", "/m/ranker.onnx"}) {
    EXPECT_TRUE(NamesModel(typed, "/m/ranker.onnx")) << typed;
  }
  EXPECT_FALSE(NamesModel("anker", "/m/ranker.onnx"));
}

TEST_F(Browser, ThePageIsInOrderDrawsSortsAndFiltersOnAPhone) {
  const fs::path night = RegressOddNames();
  const json page = Evaluate(night / "report.html", "500,900", R"js(
    const names = () => all("#table tbody tr:not([hidden]) b").map((name) => name.textContent);
    document.documentElement.style.width = "390px";
    const seen = {
      sections: all("section[id]").map((section) => section.id),
      ran: document.title === "run",
      named: names().some((name) => name.startsWith("\x3cscript\x3e")),
      fetched: performance.getEntriesByType("resource").length,
      overflows: document.body.scrollWidth !== document.body.clientWidth,
      builds: all("#regressions figure .build").length,
      intervals: all("#changes .interval").length,
      copy: all("#regressions .command button").length };
    const byName = document.querySelector("#table th");
    byName.click();
    byName.click();
    seen.last = names()[0];
    document.getElementById("filter").value = "=1 SLOWER";
    document.getElementById("filter").oninput();
    seen.filtered = names();
    document.querySelector("#table tbody tr:not([hidden])").click();
    seen.histories = all("#table figure .line").length;
    seen.commands = all("#table .commands .command button").length;
    return seen;)js");
  EXPECT_EQ(page, json::parse(R"({
      "sections": ["finish", "host", "software", "failures", "regressions", "rows", "geomean"],
      "ran": false, "named": true, "fetched": 0, "overflows": false, "builds": 1, "intervals": 3,
      "copy": 3, "last": "crash", "filtered": ["=1+1"], "histories": 1, "commands": 3})"));
}

TEST_F(Browser, AQuietNightOfThreeHundredRowsFitsOneScreen) {
  const fs::path night = MakeLongHistory();
  Run("report");
  const json page = Evaluate(night / "report.html", "1280,800", R"(
    return [document.body.offsetHeight, all(".spark .step").length, all("#changes .mark").length];)");
  EXPECT_LT(page[0], 650);
  EXPECT_GE(page[1], 300);
  EXPECT_EQ(page[2], 300);
}

TEST_F(Browser, ASweepIsDrawnAgainstTheIdeal) {
  Cases(R"([{"models": ["convnet"], "threads": [1, 2], "batch": 4}])");
  EXPECT_EQ(Evaluate(RunNight() / "report.html", "1280,800", R"(
    const sweeps = document.getElementById("sweeps");
    sweeps.open = true;
    sweeps.lastChild.replaceChildren();
    showSweeps(sweeps);
    return [all(".ideal", sweeps).length, all(".dot", sweeps).length];)"),
            json({1, 2}));
}

}  // namespace
}  // namespace nightbench
