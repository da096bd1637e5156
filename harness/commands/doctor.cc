#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "harness/commands/subcommand.h"
#include "harness/host/checkup.h"
#include "harness/host/lock.h"
#include "harness/host/selftest.h"
#include "harness/placement/placement.h"
#include "harness/report/terminal/table.h"

namespace nightbench {
namespace {

ExitStatus Doctor(const Arguments& arguments) {
  const Host host = ReadHost();
  const Placement placement = PlanPlacement(ReadTopology(), {});
  const std::vector<Checkup> checkups = CheckHost(host, MeasureBusyCpus());

  Table table({"check", "state", "found"});
  std::string fixes;
  for (const Checkup& checkup : checkups) {
    table.Add({checkup.name, Name(checkup.state), checkup.found});
    if (!checkup.fix.empty()) fixes += fmt::format("{}: {}\n", checkup.name, checkup.fix);
  }
  nlohmann::json document = {{"host", host}, {"placement", placement}, {"checks", checkups}};
  std::string text = fmt::format("{} ({}), kernel {}\nBy default: {}\n\n{}\n{}", HostClass(host),
                                 host.isa, host.kernel, Describe(placement), table.Format(), fixes);
  bool passed = true;
  if (arguments.Has("--selftest")) {
    const Lock lock(HostLockPath(), "the self-test");
    const nlohmann::json& reply = document["selftest"] = RunSelftest();
    passed = reply.at("passed");
    text += fmt::format("\nSelf-test: {}\n", DescribeSelftest(reply));
  }
  arguments.Print(document, text);
  return passed ? ExitStatus::kClean : ExitStatus::kFindings;
}

}  // namespace

Subcommand DoctorSubcommand() {
  return {"doctor",
          "Check this host for causes of noise, and say how to fix each",
          "doctor --selftest",
          {{"--selftest", "", "Also check every kernel against its reference on this CPU"}},
          Doctor};
}

}  // namespace nightbench
