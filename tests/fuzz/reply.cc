// What a worker or a benchmark command prints, read as the answer to every request.
#include "harness/process/reply.h"

#include <nlohmann/json.hpp>

#include "harness/config/catalog.h"
#include "harness/measure/command_output.h"
#include "harness/measure/replies.h"
#include "harness/process/capture.h"
#include "tests/fuzz/target.h"

namespace nightbench::fuzz {
namespace {

using nlohmann::json;

constexpr const char* kToken = "hf_0123456789abcdefghij";

void ReadReply(const json& reply) {
  Case asked;
  asked.model = "ranker";
  Accepts<CaseFailure>([&] { ReadConsent(reply, Status::kFailToRun); });
  Accepts<CaseFailure>([&] { ReadLoadReply(reply, asked); });
  Accepts<CaseFailure>([&] { ReadCheckReply(reply); });
  Accepts<CaseFailure>([&] { ReadProfileReply(reply); });
  Accepts<CaseFailure>([&] {
    for (const double seconds : ReadRunReply(reply, 2)) Expect(seconds > 0, "a call takes time");
  });
  Accepts<json::exception>([&] { ReadModelsReply(reply); });
  Accepts<json::exception>([&] { Accepts<UsageError>([&] { ReadDescribeReply(reply, asked); }); });
}

}  // namespace
}  // namespace nightbench::fuzz

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace nightbench;
  using namespace nightbench::fuzz;
  static const Secrets secrets(Environment{{"HF_TOKEN", kToken}});
  const std::string_view bytes = AsBytes(data, size);
  accepted += Accepts<std::invalid_argument>([&] { ReadReply(ParseReply(bytes, secrets)); });
  accepted += Accepts<std::invalid_argument>([&] { ReadBenchmarkOutput(bytes); });
  const std::string masked = secrets.Masked(bytes);
  Expect(masked.find(kToken) == masked.npos, "a log holds no secret");
  Expect(!json(LastLines(masked)).dump().empty(), "the end of a log is text");
  return 0;
}
