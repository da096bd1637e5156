#include "harness/config/unattended.h"

#include <fmt/format.h>
#include "harness/base/error.h"

namespace nightbench {
namespace {

Schedule ReadSchedule(const Setting& from) {
  const std::string text = from.Label();
  try {
    return Schedule(text);
  } catch (const UsageError& error) {
    from.Fail(error.what());
  }
}

std::vector<std::string> ReadWords(const Setting& from) {
  std::vector<std::string> words;
  for (const Setting& word : from.Each()) words.push_back(word.Text());
  return words;
}

struct SbatchOption {
  std::string_view name;
  std::string_view letter;
  std::string_view why;
};

// These would hide the parts from the wait for them, or start none.
const SbatchOption* RefusedOption(std::string_view option) {
  constexpr std::string_view kElsewhere = "would hide the parts from squeue; set SLURM_CLUSTERS";
  constexpr std::string_view kOurs = "is not for a job that nightbench submits and waits for";
  static constexpr SbatchOption kRefused[] = {{"--clusters", "-M", kElsewhere},
                                              {"--cluster", "-M", kElsewhere},
                                              {"--wait", "-W", kOurs},
                                              {"--chdir", "-D", kOurs},
                                              {"--wrap", "", kOurs},
                                              {"--test-only", "", kOurs}};
  for (const SbatchOption& refused : kRefused) {
    const bool by_letter = !refused.letter.empty() && option.starts_with(refused.letter);
    if (by_letter || option.substr(0, option.find('=')) == refused.name) return &refused;
  }
  return nullptr;
}

SlurmSettings ReadSlurm(const Setting& from) {
  from.AllowKeys({"parts", "options"});
  SlurmSettings slurm;
  slurm.parts = from.Require("parts").Count(kMaxParts);
  if (const auto options = from.Find("options")) {
    slurm.options = ReadWords(*options);
    for (const std::string& option : slurm.options) {
      // sbatch would take a word of its own for the script, and ours for that script's arguments.
      if (!option.starts_with('-'))
        options->Fail("write each option as one word, like --time=4:00:00");
      if (const auto* refused = RefusedOption(option))
        options->Fail(fmt::format("{} {}", option, refused->why));
    }
  }
  return slurm;
}

}  // namespace

UnattendedSettings ReadUnattendedSettings(const Setting& top) {
  UnattendedSettings settings;
  if (const auto value = top.Find("schedule")) {
    for (const Setting& entry : value->Each()) settings.schedules.push_back(ReadSchedule(entry));
  }
  if (const auto value = top.Find("overdue_after_s")) settings.overdue_after_s = value->Seconds();
  if (const auto value = top.Find("on_finish")) {
    settings.on_finish = ReadWords(*value);
    if (!value->IsList()) settings.on_finish = {"/bin/sh", "-c", value->Text(), "on_finish"};
  }
  if (const auto value = top.Find("slurm")) settings.slurm = ReadSlurm(*value);
  return settings;
}

}  // namespace nightbench
