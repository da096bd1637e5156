// The limits of docs/limits.md that the harness keeps, through the real program under caps.

#include <gmock/gmock.h>

#include "tests/harness/program.h"

namespace nightbench {
namespace {

using testing::HasSubstr;

std::string Repeated(std::string_view text, size_t count) {
  std::string all;
  while (count-- > 0) all += text;
  return all;
}

class Limits : public Commands {
 protected:
  // The cap is on processor time, which a busy host does not stretch.
  Result Capped(const std::string& arguments) const {
#ifdef __SANITIZE_ADDRESS__
    // AddressSanitizer reserves terabytes of addresses.
    return Shell("ulimit -t 200; \"$nb\" " + arguments);
#else
    return Shell("ulimit -t 20; ulimit -v 1000000; \"$nb\" " + arguments);
#endif
  }

  void ExpectRefused(const std::string& arguments, const std::string& name, const std::string& text,
                     const std::string& cause) const {
    WriteFileAtomically(At(name), text);
    const Result result = Capped(arguments);
    EXPECT_EQ(result.status, 2) << cause;
    EXPECT_THAT(result.errors, HasSubstr(cause));
    EXPECT_LT(result.errors.size(), 500) << cause;
  }

  std::string ReasonOfWorker(const std::string& script) {
    config["backends"]["mine"]["worker"] = {"sh", "-c", script};
    const Result result = Capped("run m --backend mine --threads 1 --config c.json --json");
    EXPECT_EQ(result.status, 1) << result.errors;
    return result.Json()["reason"];
  }
};

TEST_F(Limits, OfAConfig) {
  const auto refused = [&](const std::string& text, const std::string& cause) {
    ExpectRefused("nightly --config big.json --dry-run", "big.json", text, cause);
  };
  const std::string hundred = "[" + Repeated("1,", 99) + "1]";
  refused(std::string(2 << 20, ' '), "limit of 1048576 bytes");
  refused(std::string(1 << 20, '['), "nested more than 32 deep");
  refused(R"({"cases": [)" + Repeated("{},", 300'000) + "{}]}", "more than 10000 entries");
  refused(
      fmt::format(R"({{"cases": {{"models": ["a", "b"], "batch": {0}, "seq": {0}}}}})", hundred),
      "more than 10000 cases");
  refused(
      fmt::format(R"({{"cases": {{"models": "a", "batch": {0}, "seq": {0}, "except": [{1}"b"]}}}})",
                  hundred, Repeated(R"("b",)", 9000)),
      "over 128 MB");
  refused(fmt::format(R"({{"{}": 1}})", std::string(500'000, 'k')), "longer than 256 bytes");
  refused(fmt::format(R"({{"suite": "{}"}})", std::string(500'000, 's')), "longer than 4096 bytes");
  refused(R"({"cases": {"models": "a", "batch": 1e30}})", "from 1 to 16777216");
  EXPECT_THAT(Capped("nightly --config /dev/zero").errors, HasSubstr("limit of 1048576 bytes"));
}

TEST_F(Limits, TheMostCasesCanBePlanned) {
  json sizes = json::array();
  for (int size = 1; size <= 100; ++size) sizes.push_back(size);
  config["cases"] = {{{"models", "Seq2Seq"}, {"threads", 1}, {"batch", sizes}, {"seq", sizes}}};
  const Result result = Capped("nightly --config c.json --dry-run");
  EXPECT_EQ(result.status, 0) << result.errors;
  EXPECT_GE(std::ranges::count(result.output, '\n'), 10'000);
}

TEST_F(Limits, OfUpstreamsFiles) {
  const auto refused = [&](const std::string& name, const std::string& text, const char* cause) {
    ExpectRefused(fmt::format("compare {0} {0}", name), name, text, cause);
  };
  const std::string header = "name,abs_latency\n";
  refused("a.csv", std::string(17 << 20, 'a'), "limit of 16777216 bytes");
  refused("a.csv", header + std::string(15 << 20, ','), "more than 1000000 cells");
  refused("a.csv", header + Repeated("m,1\n", 10'001), "more than 10000 rows");
  refused("a.csv", header + Repeated("\" \" ", 500'000), "a header and no rows");
  refused("a.json", std::string(15 << 20, '['), "nested more than 32 deep");
  refused("a.json", "[" + Repeated("{},", 300'000) + "{}]", "it has no 'metrics'");
}

TEST_F(Limits, OfAWorkersReply) {
  EXPECT_THAT(ReasonOfWorker("read -r a; cat /dev/zero"), HasSubstr("over 16 MB"));
  EXPECT_THAT(
      ReasonOfWorker("read -r a; head -c 15000000 /dev/zero | tr '\\0' '['; echo; read -r a"),
      HasSubstr("nested more than 32 deep"));
  for (const char* batch : {"1e300", "4294967297", "1.5"}) {
    EXPECT_THAT(
        ReasonOfWorker(fmt::format(
            R"(read -r a; echo '{{"ok": true, "case": {{"batch": {}}}}}'; read -r a)", batch)),
        HasSubstr("not a whole number in range"));
  }
}

TEST_F(Limits, OnlyTheEndOfAFloodOfOutputIsHeld) {
  // The worker waits until its stderr takes under 20 MB, in blocks of 512 bytes.
  EXPECT_THAT(ReasonOfWorker(R"(yes flood | head -c 60000000 >&2
      for try in $(seq 300); do
        [ $(stat -L -c %b /proc/$$/fd/2) -lt 40000 ] && echo shed >&2 && exit; sleep 0.1
      done)"),
              testing::EndsWith("flood\nshed"));
}

}  // namespace
}  // namespace nightbench
