// The manual's examples. Each command line and config goes through the real parser, and a command
// is also run if all that it names is here: for real, or with --dry-run if it would measure.

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <regex>
#include <set>
#include "harness/commands/command_line.h"
#include "harness/config/config.h"
#include "tests/harness/program.h"
#include "tests/harness/tiny_onnx.h"

namespace nightbench {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const fs::path kCheckout = NIGHTBENCH_SOURCE_DIR;

struct Block {
  fs::path page;
  std::string text;
};

std::vector<fs::path> Pages() {
  std::set<fs::path> pages = {kCheckout / "README.md"};
  for (const fs::path page : fs::directory_iterator(kCheckout / "docs")) {
    if (page.extension() == ".md") pages.insert(page);
  }
  return {pages.begin(), pages.end()};
}

// The fenced blocks whose language starts with `language`.
std::vector<Block> Blocks(const std::string& language) {
  std::vector<Block> blocks;
  for (const fs::path& page : Pages()) {
    const std::string text = ReadFile(page);
    bool inside = false;
    for (const std::string_view line : Split(text, '\n')) {
      if (line.starts_with("```")) {
        inside = line.starts_with("```" + language);
        if (inside) blocks.push_back({page, ""});
      } else if (inside) {
        blocks.back().text += std::string(line) + "\n";
      }
    }
  }
  return blocks;
}

using CommandLine = std::vector<std::string>;

class Manual : public Commands {
 protected:
  Manual() {
    WriteFileAtomically(At("models/ranker.onnx"), TinyOnnx());
    fs::create_directories(At("oneDNN/build/src"));
    fs::copy(kFakes / "library_1.0/libfake.so", At("oneDNN/build/src/libdnnl.so.3"));
    fs::create_directory(At("runtime"));
    for (const char* name : {"configs", "examples"}) {
      fs::copy(kCheckout / name, At(name), fs::copy_options::recursive);
    }
  }

  // Two nights, the second with two failures and then a regression, F3.
  void MakeHistory() {
    config["backends"]["mine"]["worker"] = {At("install/nightbench-worker")};
    config["backends"]["mine"]["archive"] = true;
    Cases(R"([{"models": ["rexnet_100", "ranker"], "backend": "mine", "threads": 1}])");
    Nightly();
    Install("1.2");
    config["cases"][0]["models"] = {"rexnet_100", "ranker", "crash", "wrong"};
    ASSERT_THAT(Nightly().Kinds(), ElementsAre("failure", "failure", "regression"));
    fs::rename(At("results"), At("nights"));
  }

  // What the block would pass to nightbench. No other program is on its path.
  std::vector<CommandLine> CommandLines(const Block& block) const {
    WriteFileAtomically(At("block.sh"), R"(
      nightbench() { printf '%s\t' "$@" >&3; echo >&3; }
      scripts/run() { nightbench "$@"; }
      scripts/inductor_single_run.sh() { nightbench single-run "$@"; }
      inductor_single_run.sh() { nightbench single-run "$@"; }
      PATH=/nonexistent
    )" + block.text);
    EXPECT_EQ(Shell("bash -n block.sh").status, 0) << block.text;
    const std::string output = Shell("HOME=$PWD bash block.sh 3>&1 >/dev/null").output;
    std::vector<CommandLine> lines;
    for (const std::string_view line : Split(output, '\n')) {
      const std::vector<std::string_view> words = Split(Trim(line), '\t');
      if (!words.front().empty()) lines.emplace_back(words.begin(), words.end());
    }
    return lines;
  }

  // A word with a slash or an extension is a path.
  bool HasFilesOf(const CommandLine& words) const {
    return std::ranges::all_of(words, [&](const std::string& word) {
      const bool is_path =
          std::regex_search(word, std::regex(R"(/|\.[a-z]{2,}$)")) && !word.ends_with("..max");
      return !is_path || (!word.starts_with('/') && fs::exists(At(word)));
    });
  }

  // Returns whether it ran.
  bool Try(const CommandLine& words) const {
    static const std::set<std::string> kMeasuring = {"run", "sweep", "nightly"};
    static const std::set<std::string> kQuick = {"init",   "models",  "doctor", "status", "history",
                                                 "report", "compare", "repro",  "accept"};
    const std::string& command = words.front();
    if (!(kMeasuring.contains(command) || kQuick.contains(command)) || !HasFilesOf(words) ||
        std::ranges::count(words, "--selftest") > 0) {
      return false;
    }
    if (command == "init") fs::remove(At("nightly.json"));
    fs::remove_all(At("results"));
    if (kQuick.contains(command)) {
      fs::copy(At("nights"), At("results"),
               fs::copy_options::recursive | fs::copy_options::copy_symlinks);
    }
    const bool dry = kMeasuring.contains(command);
    const char* machine = dry ? "HWLOC_SYNTHETIC='pack:2 numa:1 core:8 pu:2'" : "";
    const Result result =
        Shell(fmt::format("{} \"$nb\" {} {}", machine, ShellJoin(words),
                          dry && std::ranges::count(words, "--dry-run") == 0 ? "--dry-run" : ""));
    EXPECT_LE(result.status, 1) << result.errors << result.output;
    return true;
  }
};

TEST_F(Manual, ItsCommandsParseAndRun) {
  MakeHistory();
  int parsed = 0, ran = 0;
  for (const Block& block : Blocks("sh")) {
    for (const CommandLine& words : CommandLines(block)) {
      SCOPED_TRACE(block.page.filename().string() + ": nightbench " + ShellJoin(words));
      EXPECT_NO_THROW(ParseCommandLine(words));
      ++parsed;
      ran += Try(words);
    }
  }
  fmt::print("{} command lines parsed, and {} of them run\n", parsed, ran);
  EXPECT_GT(ran, 20);
}

TEST_F(Manual, ItsConfigsAndTheShippedOnesAreValid) {
  int configs = 0;
  for (const auto& [page, text] : Blocks("json")) {
    if (page.filename() == "protocol.md") continue;
    // Some show only a few of a config's keys.
    EXPECT_NO_THROW(ParseConfig(text.starts_with('"') ? "{" + text + "}" : text, folder.path()))
        << page << text;
    ++configs;
  }
  EXPECT_GT(configs, 5);
  for (const fs::path file : fs::recursive_directory_iterator(At("configs"))) {
    if (file.extension() == ".json") EXPECT_NO_THROW(ReadConfig(file)) << file;
  }
}

// As GitHub makes it from a heading.
std::string AnchorOf(std::string_view heading) {
  const std::string words = Lowercase(Trim(heading.substr(heading.find(' '))));
  return Replace(std::regex_replace(words, std::regex("[^a-z0-9_ -]"), ""), " ", "-");
}

TEST_F(Manual, ItsLinksLeadSomewhereAndTheIndexHasEveryPage) {
  const std::regex link(R"(\]\(([^):#]*)#?([^):]*)\))");
  const std::string index = ReadFile(kCheckout / "README.md");
  for (const fs::path& page : Pages()) {
    if (page.filename() != "README.md")
      EXPECT_THAT(index, HasSubstr("(docs/" + page.filename().string() + ")"));
    const std::string text = ReadFile(page);
    for (std::sregex_iterator found(text.begin(), text.end(), link), end; found != end; ++found) {
      const fs::path target = found->length(1) == 0 ? page : page.parent_path() / found->str(1);
      ASSERT_TRUE(fs::exists(target)) << page << found->str();
      if (found->length(2) == 0) continue;
      const std::string headings = ReadFile(target);
      EXPECT_TRUE(std::ranges::any_of(Split(headings, '\n'),
                                      [&](std::string_view line) {
                                        return line.starts_with("##") &&
                                               AnchorOf(line) == found->str(2);
                                      }))
          << page << found->str();
    }
  }
}

}  // namespace
}  // namespace nightbench
