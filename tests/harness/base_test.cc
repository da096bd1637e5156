#include <gmock/gmock.h>

#include "harness/base/error.h"
#include "harness/base/files.h"
#include "harness/base/hash.h"
#include "harness/base/text.h"

namespace nightbench {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Text, NamesTheNearestKnownName) {
  const std::vector<std::string> known = {"rexnet_100", "resnet18", "T5Small"};
  EXPECT_EQ(NearestName("rexnet100", known), "rexnet_100");
  EXPECT_EQ(NearestName("t5-small", known), "T5Small");
  EXPECT_EQ(NearestName("t5", known), "T5Small");
  EXPECT_EQ(UnknownName("model", "bert", known),
            "unknown model 'bert'; known: rexnet_100, resnet18, T5Small");
}

TEST(Files, HashesAFileLikeItsText) {
  const TemporaryFolder folder;
  const std::string text = std::string(200'000, 'x') + "end";
  WriteFileAtomically(folder.path() / "new/file", text);
  EXPECT_EQ(HashFile(folder.path() / "new/file"), HashText(text));
  EXPECT_EQ(HashText(""), "2d06800538d394c2");
  EXPECT_THROW(HashFile(folder.path() / "absent"), HarnessError);
}

TEST(Files, RefusesEndlessInputAndFolders) {
  EXPECT_THAT([] { ReadFile("/dev/zero", 1000); }, ThrowsMessage<UsageError>(HasSubstr("limit")));
  EXPECT_THAT([] { ReadFile("/"); }, ThrowsMessage<UsageError>(HasSubstr("directory")));
}

TEST(Files, MatchesWholeKernelKeys) {
  const std::string text =
      "model name\t: Xeon\nmodel\t\t: 85\noom_kill_x 1\noom_kill 7\nA:\t 12 kB";
  EXPECT_EQ(KernelField(text, "model"), "85");
  EXPECT_EQ(KernelCounter(text, "oom_kill"), 7);
  EXPECT_EQ(KernelCounter(text, "A"), 12);
  EXPECT_EQ(KernelCounter(text, "absent"), 0);
}

}  // namespace
}  // namespace nightbench
