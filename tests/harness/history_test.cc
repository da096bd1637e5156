#include "harness/history/history.h"

#include <gmock/gmock.h>

#include "harness/base/error.h"
#include "harness/base/files.h"

namespace nightbench {
namespace {

Night Store(History& history, const std::string& id, const std::string& host, double latency_ms,
            const std::vector<Finding>& findings = {}) {
  Night night;
  night.id = id;
  night.suite = "nightly";
  night.state = NightState::kComplete;
  night.findings = findings;
  history.Save(night);
  Row row;
  row.key = "case";
  row.host = host;
  row[Metric::kLatency] = latency_ms;
  history.Save(night, row);
  return night;
}

TEST(History, AnImportedRowIsNeverThePriorOne) {
  History history;
  Store(history, "first", kImportedHost, 1);
  EXPECT_FALSE(history.LastPassingRow("nightly", "case", "here"));
}

TEST(History, BuildsShareTheirLongListsOfPaths) {
  const TemporaryFolder results;
  History history(results.path(), History::Access::kCreate);
  FileHashes files;
  for (int i = 0; i < 5000; ++i) files["/env/module" + std::to_string(i)] = std::to_string(i);
  const auto save = [&](int row) {
    files["/model"] = std::to_string(row);
    const Build build = MakeBuild({}, files);
    history.Save(build);
    EXPECT_EQ(history.FindBuild(build.id).value().files, files);
    return std::filesystem::file_size(History::FileIn(results.path()));
  };
  const auto first = save(0);
  for (int row = 1; row < 10; ++row) EXPECT_LT(save(row), 2 * first);
}

TEST(History, ANightCannotTakeAnothersId) {
  History history;
  const Night first = Store(history, "first", "here", 1);
  EXPECT_THROW(Store(history, "first", "here", 2), HarnessError);
  EXPECT_EQ(history.FindNight("first").value().number, first.number);
}

TEST(History, AStepThatTheHostMadeIsNoJumpOfTheRow) {
  Finding host;
  host.kind = Kind::kHost;
  host.items.resize(2);
  History history;
  Store(history, "first", "here", 1);
  Store(history, "second", "here", 2, {host});
  Store(history, "third", "here", 2);
  EXPECT_THAT(history.ReadSeries("nightly", "case", "here").unexplained_steps,
              testing::ElementsAre(0));
}

}  // namespace
}  // namespace nightbench
