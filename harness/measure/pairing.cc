#include "harness/measure/pairing.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "harness/statistics/summary.h"

namespace nightbench {
namespace {

// Refilling the caches after the other worker takes a millisecond or two, which only a call shorter
// than this would show. Such calls go in blocks, after a lead-in.
constexpr double kShortCallS = 0.1;
constexpr double kLeastBlockS = 0.002;
constexpr double kWarmUpS = 0.05;
constexpr double kMinRounds = 3;  // The fewest whose median outvotes one slow call.
constexpr double kMaxRounds = 40;
constexpr double kStealTickS = 0.01;

struct TimedSide {
  Side* source;
  Sample* sample;
  Side::Started worker = {};
  WorkerUsage usage = {};  // As last read.
};

struct Schedule {
  bool has_lead_in = false;
  int kept = 1;  // Calls in a block.
  int usual_rounds = 1;
  int rounds = 1;
  int wanted_rounds = 0;        // As far as time allows.
  bool may_skip_third = false;  // Two rounds already take the time that the pair was to have.
  int warm_up_calls = 0;
  int calls_in_a_request = 1;
};

// Both sides get the same calls, so the slower to settle decides.
Schedule Plan(std::span<const TimedSide> sides, const PairPlan& plan) {
  Schedule schedule;
  std::vector<double> call_s;
  for (const TimedSide& side : sides) {
    call_s.push_back(side.source->warm_up().call_s);
    schedule.warm_up_calls = std::max(schedule.warm_up_calls, side.source->warm_up().calls);
  }
  const auto [fastest, slowest] = std::ranges::minmax(call_s);
  schedule.calls_in_a_request = CallsIn(1, slowest);
  if (fastest < kShortCallS) {
    schedule.has_lead_in = true;
    schedule.kept = std::min(CallsIn(kLeastBlockS, fastest), CallsIn(kShortCallS, slowest));
    schedule.warm_up_calls += CallsIn(kWarmUpS, slowest);
  }
  const double round_s = (schedule.has_lead_in + schedule.kept) * Mean(call_s) * call_s.size();
  schedule.usual_rounds = plan.rounds.value_or(
      static_cast<int>(std::clamp(std::round(plan.seconds / round_s), kMinRounds, kMaxRounds)));
  const auto rounds_for = [&](int calls) { return (calls + schedule.kept - 1) / schedule.kept; };
  schedule.rounds =
      std::max(schedule.usual_rounds * plan.length.multiple, rounds_for(plan.length.least_calls));
  schedule.wanted_rounds = rounds_for(plan.length.wanted_calls);
  schedule.may_skip_third = 2 * round_s >= plan.seconds && !plan.rounds &&
                            plan.length.multiple == 1 && rounds_for(plan.length.least_calls) <= 2;
  return schedule;
}

void StartAndWarmUp(std::span<TimedSide> sides, const Schedule& schedule) {
  for (TimedSide& side : sides) side.worker = side.source->Start();
  for (TimedSide& side : sides) {
    for (int left = schedule.warm_up_calls; left > 0; left -= schedule.calls_in_a_request)
      side.worker.runner->Run(std::min(left, schedule.calls_in_a_request));
    side.usage = side.worker.runner->ReadUsage();
  }
}

void RunBlock(Machine& machine, TimedSide& side, int lead_in, int kept) {
  constexpr double kMostOutsideTheCall = 0.05;
  constexpr double kTicksToResolve = 100;
  Runner& runner = *side.worker.runner;
  const Placement& placement = side.source->launch().placement;
  const Interference signals = machine.ReadSignals(placement);
  const double start = machine.Now();
  const std::vector<double> block = runner.Run(lead_in + kept);
  const double elapsed_s = machine.Now() - start;
  const double steal_s = (machine.ReadSignals(placement) - signals).steal_s;
  const WorkerUsage before = std::exchange(side.usage, runner.ReadUsage());

  // A slow call seldom escapes the hypervisor, but all that was stolen then lies within it, and it
  // lost at least the mean over its CPUs. From a call of few ticks, that would take mostly
  // rounding.
  const double stolen_s = steal_s / std::max<size_t>(1, placement.cpus.size());
  const bool within_the_call = block.size() == 1 && block[0] >= kTicksToResolve * kStealTickS &&
                               stolen_s < block[0] / 4 &&
                               std::abs(elapsed_s / block[0] - 1) < kMostOutsideTheCall;
  Sample& sample = *side.sample;
  sample.rounds.emplace_back(block.begin() + lead_in, block.end());
  if (lead_in > 0)
    sample.lead_in_s.push_back(*std::max_element(block.begin(), block.begin() + lead_in));
  sample.stolen_s.push_back(within_the_call ? stolen_s : 0);
  sample.waited_s.push_back(side.usage.waited_s - before.waited_s +
                            (within_the_call ? 0 : steal_s));
  sample.involuntary_switches += side.usage.involuntary_switches - before.involuntary_switches;
}

// The median of three lies between any two, so a third round could add little to two that agree.
bool FirstRoundsAgree(std::span<const TimedSide> sides) {
  constexpr double kClose = 0.025;
  const auto step = [](const TimedSide& side) {
    return std::log(CallSeconds(*side.sample, 1) / CallSeconds(*side.sample, 0));
  };
  return std::abs(step(sides[0]) - (sides.size() > 1 ? step(sides[1]) : 0)) < kClose;
}

// Of a few rounds, most may have stalled on one side. The sides' fastest calls then tell another
// story than the median does.
bool MedianIsInDoubt(std::span<const TimedSide> sides) {
  constexpr double kFar = 0.2;
  std::vector<double> ratios(sides.front().sample->rounds.size());
  double sign = 1;
  for (const TimedSide& side : sides) {
    double fastest = side.source->warm_up().call_s;
    for (size_t round = 0; round < ratios.size(); ++round)
      fastest = std::min(fastest, CallSeconds(*side.sample, round));
    for (size_t round = 0; round < ratios.size(); ++round)
      ratios[round] += sign * std::log(CallSeconds(*side.sample, round) / fastest);
    sign = -sign;
  }
  return std::abs(Median(ratios)) > kFar;
}

// By the machine's clock.
struct Limits {
  double making_up;  // For rounds that another process cut into.
  double wanted_rounds;
  double doubt;
};

// A coin decides who starts each odd round, and the other starts the next, so that neither a
// periodic disturbance nor a steady slowing favours one side.
void RunRounds(Machine& machine, std::span<TimedSide> sides, Schedule schedule, Limits until,
               std::mt19937_64& random) {
  constexpr int kMostRetries = 4;
  int undisturbed = 0;
  for (int round = 0;; ++round) {
    const bool makes_up = undisturbed < schedule.rounds && round < kMostRetries * schedule.rounds &&
                          machine.Now() < until.making_up;
    const bool is_wanted = round < schedule.wanted_rounds && machine.Now() < until.wanted_rounds;
    if (round >= schedule.rounds && !makes_up && !is_wanted &&
        (round >= kMaxRounds || machine.Now() >= until.doubt || !MedianIsInDoubt(sides))) {
      break;
    }
    if (round % 2 == 1 || random() % 2 == 1) std::ranges::reverse(sides);
    // Blocks of one length would let a stall in every nth call hide in the lead-ins.
    const int lead_in = schedule.has_lead_in ? 1 + (random() % 4 == 0) : 0;
    bool is_undisturbed = true;
    for (TimedSide& side : sides) {
      RunBlock(machine, side, lead_in, schedule.kept);
      is_undisturbed &= Undisturbed(*side.sample, round);
    }
    undisturbed += is_undisturbed;
    if (schedule.may_skip_third && round == 1 && undisturbed == 2 && FirstRoundsAgree(sides))
      schedule.rounds = 2;
  }
}

void Release(std::span<TimedSide> sides) {
  for (TimedSide& side : sides) {
    if (side.worker.is_cold) {
      side.sample->compile_s = side.worker.runner->loaded().compile_s;
      side.sample->first_result_s = side.worker.runner->FirstResultSeconds();
    }
    side.sample->peak_rss_mb = side.worker.runner->ReadPeakMemoryMb();
  }
  for (TimedSide& side : sides) {
    side.source->Verify(*side.worker.runner);
    side.worker.runner.reset();
  }
}

}  // namespace

Pair TimePair(Machine& machine, Side* a, Side& b, const PairPlan& plan) {
  constexpr double kUsableMemory = 0.9;
  constexpr double kMostOvertime = 3;
  constexpr double kMostStolen = 0.1;
  constexpr double kLeastStealS = 3 * kStealTickS;
  std::mt19937_64 random(plan.seed);
  Pair pair;
  pair.b_started_first = plan.b_starts_first;
  std::vector<TimedSide> sides;
  sides.push_back({&b, &pair.b});
  if (a) sides.push_back({a, &pair.a});
  if (!plan.b_starts_first) std::ranges::reverse(sides);
  const Placement& placement = b.launch().placement;
  pair.in_turn =
      a && a->peak_rss_mb() + b.peak_rss_mb() > kUsableMemory * machine.FreeMemoryMb(placement);

  // A command does its timing as it starts, so a pair of them is one round of one process each.
  const bool one_shot = b.launch().program.one_shot && (!a || a->launch().program.one_shot);
  Schedule schedule = one_shot ? Schedule() : Plan(sides, plan);
  // Sides that run in turn need equal rounds, and threads that share a CPU always wait.
  if (pair.in_turn) schedule.may_skip_third = false;
  const double spare_s = pair.in_turn || placement.oversubscribed
                             ? 0
                             : kMostOvertime * plan.seconds * plan.length.multiple;
  const double wanted_s = pair.in_turn ? 0 : plan.length.most_times * plan.seconds;
  const double doubt_s = pair.in_turn || one_shot || plan.rounds ? 0 : kMaxRounds * plan.seconds;
  const size_t together = pair.in_turn ? 1 : sides.size();
  const double begun = machine.Now();
  for (size_t first = 0; first < sides.size(); first += together) {
    const std::span<TimedSide> alive = std::span(sides).subspan(first, together);
    if (!one_shot) StartAndWarmUp(alive, schedule);
    const Interference before = machine.ReadSignals(placement);
    const double start = machine.Now();
    if (one_shot) StartAndWarmUp(alive, schedule);
    RunRounds(machine, alive, schedule, {start + spare_s, start + wanted_s, start + doubt_s},
              random);
    pair.rounds_s += machine.Now() - start;
    const Interference during = machine.ReadSignals(placement) - before;
    pair.steal_s += during.steal_s;
    pair.throttled_periods += during.throttled_periods;
    Release(alive);
  }
  pair.start_s = machine.Now() - begun - pair.rounds_s;
  pair.length = static_cast<double>(pair.b.rounds.size()) / schedule.usual_rounds;
  pair.disturbed =
      pair.throttled_periods > 0 ||
      pair.steal_s > std::max(kLeastStealS, kMostStolen * pair.rounds_s * placement.cpus.size());
  return pair;
}

Pair CompilePair(Side& a, Side& b, bool b_starts_first) {
  Pair pair;
  pair.b_started_first = b_starts_first;
  std::array<TimedSide, 2> sides = {TimedSide{&a, &pair.a}, TimedSide{&b, &pair.b}};
  if (b_starts_first) std::ranges::reverse(sides);
  for (TimedSide& side : sides)
    side.sample->compile_s = side.source->Start(/*cold=*/true).runner->loaded().compile_s;
  return pair;
}

}  // namespace nightbench
