#include "harness/config/unattended.h"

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
