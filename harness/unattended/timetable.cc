#include "harness/unattended/timetable.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "harness/base/clock.h"
#include "harness/base/files.h"
#include "harness/base/hash.h"
#include "harness/records/json.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

constexpr const char* kFolder = "suites";

json Texts(const std::vector<Schedule>& schedules) {
  json texts = json::array();
  for (const Schedule& schedule : schedules) texts.push_back(schedule.text());
  return texts;
}

Timetable Read(const fs::path& file) {
  const json stored = json::parse(ReadFile(file));
  Timetable timetable = {stored.at("suite"), {}, stored.at("overdue_after_s"), stored.at("since")};
  for (const json& text : stored.at("schedule"))
    timetable.schedules.emplace_back(text.get<std::string>());
  return timetable;
}

}  // namespace

bool IsAhead(long time, long now) {
  constexpr long kSlack = 600;
  return time > now + kSlack;
}

long UnlessAhead(long time, long now) { return IsAhead(time, now) ? 0 : time; }

std::optional<long> NextDue(const Timetable& timetable, long covered) {
  std::optional<long> first;
  for (const Schedule& schedule : timetable.schedules) {
    const long due = schedule.NextAfter(std::max(covered, UnlessAhead(timetable.since, Now())));
    first = std::min(due, first.value_or(due));
  }
  return first;
}

Timetable TimetableOf(const Config& config, long now) {
  Timetable timetable = {config.suite, config.unattended.schedules,
                         config.unattended.overdue_after_s, now};
  for (const Timetable& stored : StoredTimetables(config.results)) {
    if (stored.suite == config.suite && Texts(stored.schedules) == Texts(timetable.schedules)) {
      timetable.since = UnlessAhead(stored.since, Now());
    }
  }
  return timetable;
}

void Store(const Timetable& timetable, const fs::path& results) {
  const json stored = {{"version", 1},
                       {"suite", timetable.suite},
                       {"schedule", Texts(timetable.schedules)},
                       {"overdue_after_s", timetable.overdue_after_s},
                       {"since", timetable.since}};
  WriteFileAtomically(results / kFolder / (HashText(timetable.suite) + ".json"),
                      Dump(stored, 1) + "\n");
}

std::vector<Timetable> StoredTimetables(const fs::path& results) {
  std::vector<Timetable> timetables;
  if (!fs::exists(results / kFolder)) return timetables;
  for (const auto& entry : fs::directory_iterator(results / kFolder)) {
    if (entry.path().extension() != ".json") continue;
    try {
      timetables.push_back(Read(entry));
    } catch (const std::exception& error) {
      spdlog::warn("ignoring {} until its suite's next night: {}", entry.path().string(),
                   error.what());
    }
  }
  std::ranges::sort(timetables, {}, &Timetable::suite);
  return timetables;
}

}  // namespace nightbench
