// A history that is lost, and retention that must not guess.

#include <SQLiteCpp/Database.h>
#include <gmock/gmock.h>

#include "harness/base/clock.h"
#include "harness/process/log_file.h"
#include "harness/unattended/timetable.h"
#include "tests/harness/unattended.h"

namespace nightbench {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Recovery : public Commands {
 protected:
  std::string Listing() const {
    return Shell("find results -type f ! -name night.lock -exec cksum {} + | sort").output;
  }

  // One night of upstream's for each day, with figures that scatter.
  void WriteUpstream(int days, int rows) const {
    for (int day = 0; day < days; ++day) {
      std::string csv = "dev,name,batch_size,speedup,abs_latency\n";
      for (int row = 0; row < rows; ++row)
        csv += fmt::format("cpu,net{},1,1.5,10.0{}\n", row, (day * 7 + row) % 10);
      WriteFileAtomically(At(fmt::format("2023_{:02}_{:02}.csv", 1 + day / 25, 1 + day % 25)), csv);
    }
  }
};

TEST_F(Recovery, AnUnsoundHistoryStopsEveryWriterAndChangesNothing) {
  Nightly();
  Shell("cp results/history.sqlite older");
  Nightly();
  WriteUpstream(1, 1);
  Shell("cp results/history.sqlite sound");
  for (const char* harm :
       {"rm $h", ": > $h", "echo words > $h", "cp older $h", "truncate -s 20000 $h",
        "dd if=/dev/zero of=$h bs=4096 seek=3 count=6 conv=notrunc"}) {
    Shell(fmt::format("h=results/history.sqlite; cp sound $h; {}", harm));
    const std::string before = Listing();
    for (const char* command :
         {"nightly --config c.json", "import 2023_01_01.csv", "merge --config c.json", "scrub"}) {
      const Result refused = Run(command);
      EXPECT_EQ(refused.status, 3) << harm << ", " << command;
      EXPECT_THAT(refused.errors, HasSubstr("nightbench rebuild --results /")) << harm;
    }
    if (!std::string_view(harm).starts_with("dd")) EXPECT_EQ(Run("status").status, 3) << harm;
    EXPECT_EQ(Listing(), before) << harm;
    EXPECT_EQ(Run("rebuild --json").Json()["nights"], 2) << harm;
  }
  EXPECT_EQ(Run("rebuild --json").Json()["rebuilt"], false);
}

TEST_F(Recovery, SoDoesOneThatHasLostItsRowsOrBuilds) {
  Nightly();
  for (const std::string table : {"rows", "builds"}) {
    SQLite::Database(At("results/history.sqlite"), SQLite::OPEN_READWRITE)
        .exec("DELETE FROM " + table);
    EXPECT_EQ(Nightly().status, 3) << table;
    Run("rebuild");
    EXPECT_EQ(Nightly().Row()["verdict"], "unchanged") << table;
  }
}

TEST_F(Recovery, ARebuiltHistoryGoesOnWithItsFindingsAndBuilds) {
  Variable("FAKE_MS") = 500;
  Nightly();
  Variable("FAKE_MS") = 600;
  ASSERT_THAT(Nightly().Kinds(), ElementsAre("regression"));
  Run("accept F1 --reason 'the price'");
  Install("1.2");
  Nightly();
  const std::string facts = "\"$nb\" status --json; \"$nb\" history convnet --json";
  const std::string before = Shell(facts).output;

  fs::remove(At("results/history.sqlite"));
  EXPECT_EQ(Run("rebuild --json").Json()["open_findings"], 1);
  EXPECT_EQ(Shell(facts).output, before);
  EXPECT_THAT(Run("accept F1 --reason again").errors, HasSubstr("its state is accepted"));
  Install("1.0");
  const Result night = Nightly();
  EXPECT_EQ(night.Row()["paired"], true) << night.Row()["notes"];
  EXPECT_THAT(night.Kinds(), ElementsAre("fixed"));
}

TEST_F(Recovery, AFindingOutlivesTheNightThatOpenedIt) {
  Nightly();
  Install("1.2");
  const std::string opener = Nightly().Row()["night"];
  Nightly();
  Shell("rm -r results/history.sqlite results/" + opener);
  EXPECT_EQ(Run("rebuild --json").Json()["open_findings"], 1);
  Install("1.0");
  EXPECT_THAT(Nightly().Kinds(), ElementsAre("fixed"));
}

TEST_F(Recovery, ADamagedNightKeepsItsPage) {
  const std::string id = Nightly().Row()["night"];
  Shell("rm results/history.sqlite; truncate -s 100 results/*/night.json");
  EXPECT_THAT(Run("rebuild").errors, HasSubstr("is damaged"));
  EXPECT_NE(Nightly().Row()["night"], id);
}

TEST_F(Recovery, ImportsAndOtherSuitesPruneNothingOfASuite) {
  for (const char* revision : {"a", "b", "c"}) {
    config["build"]["revision"] = revision;
    Nightly();
  }
  const std::string count = "ls -d results/builds/*/worker | wc -l";
  ASSERT_EQ(Shell("for d in results/*/logs; do touch $d/x.log; done; " + count).output, "3\n");
  WriteUpstream(30, 1);
  ASSERT_EQ(Run("import 2023_*").status, 0);
  config["suite"] = "other";
  config["keep_builds"] = config["keep_samples"] = 1;
  Nightly();
  Nightly();
  EXPECT_EQ(Shell(count).output, "3\n");
  config["suite"] = "nightly";
  config["keep_builds"] = config["keep_samples"] = 14;
  Nightly();
  EXPECT_EQ(Shell(count + "; ls results/*/logs/x.log | wc -l").output, "3\n3\n");
}

TEST_F(Recovery, ANightBetweenPartsAndTheirMergeSparesTheirBuild) {
  config["build"]["revision"] = "of the parts";
  const std::string build = Nightly("--total-partitions 1 --partition-id 0").Row()["build"];
  const json of_parts = config;
  config["suite"] = "other";
  config["build"]["revision"] = "another";
  ASSERT_EQ(Nightly().status, 0);
  config = of_parts;
  ASSERT_EQ(Run("merge --config c.json").status, 0);
  EXPECT_TRUE(fs::exists(At("results/builds") / build / "worker"));
}

TEST_F(Recovery, AnImportThatWasCutShortIsFinishedByTheNext) {
  WriteUpstream(3, 2);
  Run("import 2023_01_01.csv 2023_01_02.csv");
  fs::remove_all(At("results/2023-01-02"));
  EXPECT_THAT(Run("import 2023_* --json").Each("nights", "id"),
              ElementsAre("2023-01-02", "2023-01-03"));
  EXPECT_TRUE(fs::exists(At("results/2023-01-02/report.html")));
}

TEST_F(Recovery, TenTimesTheNightsAreImportedInTheSameMemory) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "AddressSanitizer holds on to freed memory";
#endif
  const auto peak_kb = [&](int days) {
    WriteUpstream(days, 200);
    const std::string results = "results" + std::to_string(days);
    const Background import("import 2023_* --json > /dev/null --results " + results, Variables(),
                            folder.path());
    long peak = 0;
    while (!import.EndsWithin(Seconds(0.01))) {
      const std::string status = ReadKernelFile(ProcessFolder(import.process()) / "status");
      peak = std::max(peak, KernelCounter(status, "VmHWM"));
    }
    EXPECT_TRUE(fs::exists(At(results) / "index.html")) << import.Log();
    return peak;
  };
  const long few = peak_kb(5);
  EXPECT_LT(peak_kb(50), 1.15 * few);
}

TEST_F(Recovery, ALogKeepsItsStartAndItsEnd) {
  config["backends"]["mine"]["worker"] = {
      "sh", "-c",
      fmt::format("echo first >&2; yes | head -c 1500000 >&2; echo last >&2; exec {}",
                  (kFakes / "fake_worker").string())};
  Cases(R"([{"models": "m", "backend": "mine", "threads": 1}])");
  Nightly();
  const std::string log = Shell("cat results/*/logs/*").output;
  EXPECT_LE(log.size(), kMaxLogBytes);
  EXPECT_TRUE(log.starts_with("first") && log.ends_with("last\n"));
  EXPECT_NE(log.find("cut this log"), log.npos);
}

TEST_F(Unattended, ANightDatedNextYearHoldsNothingUp) {
  config["schedule"] = "every 8000h";
  Nightly();
  const long next_year = Now() + 365L * 24 * 3600;
  Night night = Nights().at(0);
  night.started = night.finished = next_year;
  History(At("results"), History::Access::kWrite).Save(night);
  Store({"nightly", {Schedule("every 8000h")}, 1, next_year}, At("results"));
  const Result status = Run("status");
  EXPECT_EQ(status.status, 3);
  EXPECT_THAT(status.output, HasSubstr("dated in the future"));

  Background daemon = Start("daemon --config c.json");
  ASSERT_TRUE(daemon.Logs("next: nightly")) << daemon.Log();
  EXPECT_EQ(FinishedNights(), 2);
  EXPECT_EQ(Run("status").status, 0);
}

}  // namespace
}  // namespace nightbench
