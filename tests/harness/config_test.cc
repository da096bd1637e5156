#include "harness/config/config.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "harness/base/error.h"

namespace nightbench {
namespace {

using testing::HasSubstr;

constexpr std::string_view kSample = R"({
  // A comment.
  "build": {"revision": "6fc9d89", "env": {"LD_PRELOAD": "lib/a.so:b.so", "OMP_STACKSIZE": 8}},
  "backends": {"mine": {"worker": ["python3", "worker.py"], "baseline": "none"}},
  "timeout_s": 30,
  "cases": [
    {"models": ["a", "b"], "precision": ["fp32", "AMP"], "threads": [1, "Max"]},
    {"models": "c", "backend": "mine", "batch": 8, "timeout_s": 60, "cpus": [0, "2-3"]}
  ],
  "expected_failures": [{"model": "b", "status": "oom"}]
})";

std::string Complaint(std::string_view text) {
  try {
    ParseConfig(text, "/suite");
  } catch (const UsageError& error) {
    return error.what();
  }
  return "none";
}

TEST(Config, MultipliesListsOutAndStartsPathsFromItsFolder) {
  const Config config = ParseConfig(kSample, "/suite");
  ASSERT_EQ(config.cases.size(), 9);
  const Task& eighth = config.cases[7].task;
  EXPECT_EQ(eighth.subject.model, "b");
  EXPECT_EQ(eighth.subject.precision, "amp");
  EXPECT_FALSE(eighth.placement.threads);
  EXPECT_EQ(eighth.timeout_s, 30);
  EXPECT_EQ(config.cases[8].task.timeout_s, 60);
  EXPECT_EQ(config.cases[8].task.placement.cpus, "0,2-3");
  EXPECT_EQ(config.build.environment.at("LD_PRELOAD"), "/suite/lib/a.so:b.so");
  EXPECT_EQ(config.backends.at("mine").program.folder, "/suite");
  EXPECT_EQ(config.results, "/suite/results");
}

TEST(Config, ReadsTheSameWithAByteOrderMarkAndCrLf) {
  std::string saved = "\xEF\xBB\xBF";
  for (char c : kSample) saved += c == '\n' ? std::string("\r\n") : std::string(1, c);
  EXPECT_EQ(ParseConfig(saved, "/suite").cases.size(), 9);
}

TEST(Config, NamesEachMistakeAndItsPlace) {
  const std::string hundred = fmt::format("{}", std::vector(101, 1));
  const std::vector<std::pair<std::string, std::string>> mistakes = {
      {R"({"cases": [{"models": "a", "presicion": "amp"}]})",
       "cases[0]: unknown key 'presicion'; did you mean 'precision'?"},
      {R"({"cases": [{"models": "a", "threads": [1, 0]}]})",
       "cases[0].threads[1]: expected a whole"},
      {R"({"cases": [{"models": "a", "batch": 1.5}]})", "not 1.5"},
      {R"({"cases": [{"models": []}]})", "an empty list"},
      {R"({"cases": [{"batch": 1}]})", "'models' is required"},
      {R"({"cases": [], "cases": []})", "given twice"},
      {R"({"backends": {"x": {"worker": "python3 w.py"}}})", "a list of words"},
      {R"({"build": {"worker": "absent"}})", "/suite/absent does not exist"},
      {R"({"timeout_s": -1})", "above 0"},
      {"{\n\"cases\": [1,]}", "line 2"},
      {R"({"slurm": {"parts": 2, "options": "-Mfar"}})", "set SLURM_CLUSTERS"},
      {"", "empty input"},
      {"[]", "expected an object"},
      {std::string("\xFF\xFE{\0}\0", 6), "UTF-16"},
      {std::string(100'000, '['), "nested more than 32"},
      {fmt::format(R"({{"cases": [{{"models": "a", "batch": {0}, "seq": {0}}}]}})", hundred),
       "more than 10000 cases"},
  };
  for (const auto& [text, message] : mistakes) EXPECT_THAT(Complaint(text), HasSubstr(message));
  EXPECT_THAT(Complaint(R"({"build": {"env": {"HF_TOKEN": "hunter2)"),
              testing::Not(HasSubstr("hunter2")));
}

TEST(Config, AnyDamageGivesAConfigOrAUsageError) {
  const std::vector<std::string> pieces = {"",   "null", "[]",      "{}",   "\"",   "-1",  "1e999",
                                           "[[", ",",    "\\u0000", "\xFF", "true", "\"\""};
  int refused = 0;
  for (unsigned seed = 0; seed < 3000; ++seed) {
    std::mt19937 random(seed);
    std::string text(kSample);
    // Half the time the damage replaces a whole string, which leaves the JSON well formed.
    const size_t at =
        seed % 2 ? random() % text.size() : text.find('"', random() % (text.size() - 9));
    const size_t length = seed % 2 ? random() % 4 : text.find('"', at + 1) + 1 - at;
    refused += Complaint(text.replace(at, length, pieces[random() % pieces.size()])) != "none";
  }
  EXPECT_GT(refused, 1000);
  EXPECT_LT(refused, 3000);
}

}  // namespace
}  // namespace nightbench
