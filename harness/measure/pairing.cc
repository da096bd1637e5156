#include "harness/measure/pairing.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "harness/statistics/summary.h"

namespace nightbench {
namespace {

// Refilling the caches after the other worker takes a millisecond or two, which only a call shorter
// than this would show. Such calls go in blocks, whose first call is dropped.
constexpr double kShortCallS = 0.1;
constexpr double kLeastBlockS = 0.002;
constexpr double kWarmUpS = 0.05;
constexpr double kMaxCalls = 500;
constexpr double kMinRounds = 3;  // The fewest whose median outvotes one slow call.
constexpr double kMaxRounds = 40;

struct TimedSide {
  Side* source;
  Sample* sample;
  Side::Started worker = {};
  WorkerUsage usage = {};  // As last read.
};

struct Schedule {
  int dropped = 0;  // Calls at the start of each block.
  int kept = 1;
  int rounds = 0;
  bool may_skip_third = false;  // Two rounds already take the time that the pair was to have.
};

int CallsIn(double seconds, double call_s) {
  return static_cast<int>(std::clamp(std::ceil(seconds / call_s), 1.0, kMaxCalls));
}

// Returns each side's time for a call. All get the same number of calls.
std::vector<double> WarmUp(std::span<TimedSide> sides) {
  std::vector<double> call_s;
  for (TimedSide& side : sides) {
    side.worker = side.source->Start();
    call_s.push_back(side.worker.runner->Run(1).front());
  }
  if (std::ranges::min(call_s) < kShortCallS) {
    const int calls = CallsIn(kWarmUpS, std::ranges::max(call_s));
    for (size_t i = 0; i < sides.size(); ++i)
      call_s[i] = Median(sides[i].worker.runner->Run(calls));
  }
  for (TimedSide& side : sides) side.usage = side.worker.runner->ReadUsage();
  return call_s;
}

Schedule Plan(const std::vector<double>& call_s, double seconds) {
  Schedule schedule;
  const auto [fastest, slowest] = std::ranges::minmax(call_s);
  if (fastest < kShortCallS) {
    schedule.dropped = 1;
    schedule.kept = std::min(CallsIn(kLeastBlockS, fastest), CallsIn(kShortCallS, slowest));
  }
  const double round_s = (schedule.dropped + schedule.kept) * Mean(call_s) * call_s.size();
  schedule.rounds =
      static_cast<int>(std::clamp(std::round(seconds / round_s), kMinRounds, kMaxRounds));
  schedule.may_skip_third = 2 * round_s >= seconds;
  return schedule;
}

void RunBlock(Machine& machine, TimedSide& side, const Schedule& schedule) {
  constexpr double kMostOutsideTheCall = 0.05;
  Runner& runner = *side.worker.runner;
  const Placement& placement = side.source->launch().placement;
  const Interference signals = machine.ReadSignals(placement);
  const double start = machine.Now();
  const std::vector<double> block = runner.Run(schedule.dropped + schedule.kept);
  const double elapsed_s = machine.Now() - start;
  const double steal_s = (machine.ReadSignals(placement) - signals).steal_s;
  const WorkerUsage before = std::exchange(side.usage, runner.ReadUsage());

  // A slow call seldom escapes the hypervisor, but all that was stolen then lies within it, and it
  // lost at least the mean over its CPUs.
  const double stolen_s = steal_s / std::max<size_t>(1, placement.cpus.size());
  const bool within_the_call = block.size() == 1 && stolen_s < block[0] / 4 &&
                               std::abs(elapsed_s / block[0] - 1) < kMostOutsideTheCall;
  Sample& sample = *side.sample;
  sample.rounds.emplace_back(block.begin() + schedule.dropped, block.end());
  sample.stolen_s.push_back(within_the_call ? stolen_s : 0);
  sample.waited_s.push_back(side.usage.waited_s - before.waited_s +
                            (within_the_call ? 0 : steal_s));
  sample.involuntary_switches += side.usage.involuntary_switches - before.involuntary_switches;
}

// Returns whether every side had its CPUs to itself.
bool RunRound(Machine& machine, std::span<TimedSide> sides, const Schedule& schedule) {
  bool undisturbed = true;
  for (TimedSide& side : sides) {
    RunBlock(machine, side, schedule);
    undisturbed &= Undisturbed(*side.sample, side.sample->rounds.size() - 1);
  }
  return undisturbed;
}

// The median of three lies between any two, so a third round could add little to two that agree.
bool FirstRoundsAgree(std::span<const TimedSide> sides) {
  constexpr double kClose = 0.025;
  const auto step = [](const TimedSide& side) {
    return std::log(CallSeconds(*side.sample, 1) / CallSeconds(*side.sample, 0));
  };
  return std::abs(step(sides[0]) - (sides.size() > 1 ? step(sides[1]) : 0)) < kClose;
}

// A coin decides who starts each odd round, and the other starts the next, so that neither a
// periodic disturbance nor a steady slowing favours one side. Rounds that another process cut into
// are made up for, until `until` by the machine's clock.
void RunRounds(Machine& machine, std::span<TimedSide> sides, const Schedule& schedule, double until,
               std::mt19937_64& random) {
  constexpr int kMostRetries = 4;
  int undisturbed = 0;
  for (int round = 0; round < kMostRetries * schedule.rounds; ++round) {
    if (round >= schedule.rounds && (undisturbed >= schedule.rounds || machine.Now() >= until))
      break;
    if (round % 2 == 1 || random() % 2 == 1) std::ranges::reverse(sides);
    undisturbed += RunRound(machine, sides, schedule);
    if (schedule.may_skip_third && round == 1 && undisturbed == 2 && FirstRoundsAgree(sides)) break;
  }
}

void Release(std::span<TimedSide> sides) {
  for (TimedSide& side : sides) {
    side.sample->compile_s = side.worker.compile_s;
    side.sample->peak_rss_mb = side.usage.peak_rss_mb;
    side.source->Verify(*side.worker.runner);
    side.worker.runner.reset();
  }
}

}  // namespace

Pair TimePair(Machine& machine, Side* a, Side& b, double seconds, uint64_t seed,
              std::optional<int> rounds) {
  constexpr double kUsableMemory = 0.9;
  constexpr double kMostOvertime = 3;
  constexpr double kMostStolen = 0.1;
  constexpr double kLeastStealS = 0.03;  // The kernel counts in steps of 10 ms.
  std::mt19937_64 random(seed);
  Pair pair;
  std::vector<TimedSide> sides;
  sides.push_back({&b, &pair.b});
  if (a) sides.push_back({a, &pair.a});
  if (random() % 2 == 1) std::ranges::reverse(sides);
  const Placement& placement = b.launch().placement;
  pair.in_turn =
      a && a->peak_rss_mb() + b.peak_rss_mb() > kUsableMemory * machine.FreeMemoryMb(placement);

  const size_t together = pair.in_turn ? 1 : sides.size();
  // Sides that run in turn need equal rounds, and threads that share a CPU always wait.
  const double spare_s = pair.in_turn || placement.oversubscribed ? 0 : kMostOvertime * seconds;
  // A command does its timing as it starts, so a pair of them is one round of one process each.
  const bool one_shot = b.launch().program.one_shot && (!a || a->launch().program.one_shot);
  std::optional<Schedule> schedule;
  if (one_shot) schedule = {.dropped = 0, .kept = 1, .rounds = 1};
  double timed_s = 0;
  for (size_t first = 0; first < sides.size(); first += together) {
    const std::span<TimedSide> alive = std::span(sides).subspan(first, together);
    if (!one_shot) {
      const std::vector<double> call_s = WarmUp(alive);
      if (!schedule) schedule = Plan(call_s, seconds * together / sides.size());
      if (rounds) schedule->rounds = *rounds;
      if (rounds || pair.in_turn) schedule->may_skip_third = false;
    }
    const Interference before = machine.ReadSignals(placement);
    const double start = machine.Now();
    for (TimedSide& side : alive) {
      if (one_shot) side.worker = side.source->Start();
    }
    RunRounds(machine, alive, *schedule, start + spare_s, random);
    timed_s += machine.Now() - start;
    const Interference during = machine.ReadSignals(placement) - before;
    pair.steal_s += during.steal_s;
    pair.throttled_periods += during.throttled_periods;
    Release(alive);
  }
  pair.disturbed =
      pair.throttled_periods > 0 ||
      pair.steal_s > std::max(kLeastStealS, kMostStolen * timed_s * placement.cpus.size());
  return pair;
}

Pair CompilePair(Side& a, Side& b, uint64_t seed) {
  Pair pair;
  std::array<TimedSide, 2> sides = {TimedSide{&a, &pair.a}, TimedSide{&b, &pair.b}};
  if (std::mt19937_64(seed)() % 2 == 1) std::ranges::reverse(sides);
  for (TimedSide& side : sides)
    side.sample->compile_s = side.source->Start(/*cold=*/true).compile_s;
  return pair;
}

}  // namespace nightbench
