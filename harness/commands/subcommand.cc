#include "harness/commands/subcommand.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "harness/base/text.h"
#include "harness/records/json.h"

namespace nightbench {

// Each names a function that a file of this folder defines.
#define NIGHTBENCH_SUBCOMMANDS(X) \
  X(InitSubcommand)               \
  X(RunSubcommand)                \
  X(SweepSubcommand)              \
  X(PeersSubcommand)              \
  X(NightlySubcommand)            \
  X(DaemonSubcommand)             \
  X(StatusSubcommand)             \
  X(MergeSubcommand)              \
  X(AbSubcommand)                 \
  X(CompareSubcommand)            \
  X(HistorySubcommand)            \
  X(ReportSubcommand)             \
  X(ReproSubcommand)              \
  X(BisectSubcommand)             \
  X(CountSubcommand)              \
  X(AcceptSubcommand)             \
  X(CalibrateSubcommand)          \
  X(RebuildSubcommand)            \
  X(ScrubSubcommand)              \
  X(ImportSubcommand)             \
  X(CheckSubcommand)              \
  X(SingleRunSubcommand)          \
  X(DoctorSubcommand)             \
  X(ModelsSubcommand)

#define NIGHTBENCH_DECLARE(Make) Subcommand Make();
#define NIGHTBENCH_CALL(Make) Make(),

NIGHTBENCH_SUBCOMMANDS(NIGHTBENCH_DECLARE)

std::vector<Subcommand> Subcommands() { return {NIGHTBENCH_SUBCOMMANDS(NIGHTBENCH_CALL)}; }

int ParseCount(const std::string& option, std::string_view text, int most) {
  const auto count = ParseNumber<int>(text);
  if (!count || count < 1 || count > most) {
    throw UsageError(
        fmt::format("{} needs a whole number from 1 to {}, not '{}'", option, most, text));
  }
  return *count;
}

std::optional<std::string> Arguments::Text(const std::string& name) const {
  return Has(name) ? std::optional(All(name).back()) : std::nullopt;
}

std::optional<std::string> Arguments::Choice(const std::string& name,
                                             const std::vector<std::string>& choices) const {
  if (!Has(name)) return std::nullopt;
  const auto found = std::ranges::find(choices, Lowercase(All(name).back()));
  if (found == choices.end())
    throw UsageError(UnknownName(name + " value", All(name).back(), choices));
  return *found;
}

std::optional<int> Arguments::Count(const std::string& name, int most) const {
  return Has(name) ? std::optional(ParseCount(name, All(name).back(), most)) : std::nullopt;
}

std::optional<double> Arguments::Positive(const std::string& name) const {
  constexpr double kMost = 1e8;
  if (!Has(name)) return std::nullopt;
  const auto number = ParseNumber<double>(All(name).back());
  if (number > 0 && number < kMost) return number;
  throw UsageError(fmt::format("{} needs a number above 0, not '{}'", name, All(name).back()));
}

std::optional<std::string> Arguments::ExistingFile(const std::string& name) const {
  if (!Has(name)) return std::nullopt;
  std::error_code unreadable;
  if (!std::filesystem::is_regular_file(All(name).back(), unreadable)) {
    throw UsageError(fmt::format("{}: there is no file {}", name, All(name).back()));
  }
  return std::filesystem::absolute(All(name).back()).lexically_normal();
}

void Arguments::Print(const nlohmann::json& document, std::string_view text) const {
  const std::string output = Has("--json") ? Dump(document, 1) + "\n" : std::string(text);
  if (std::fwrite(output.data(), 1, output.size(), stdout) != output.size() ||
      std::fflush(stdout) != 0) {
    ThrowErrno("write the result");
  }
}

}  // namespace nightbench
