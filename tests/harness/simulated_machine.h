#pragma once

#include <cmath>
#include <functional>
#include <map>
#include <random>
#include <string>

#include "harness/measure/machine.h"

namespace nightbench {

// What a simulated build does with a case.
struct Behaviour {
  double latency_s = 0.5;
  double compile_s = 2;
  double memory_mb = 500;
  double noise = 0.01;      // The deviation of ln(latency) between pairs.
  double preempted = 0;     // The share of requests that another process cuts into.
  double most_delay = 1;    // As a share of the call.
  bool by_a_guest = false;  // That time shows as steal, not as waiting.
  bool crashes = false;
  std::string workload = "seeded";
  double call_noise = 0;  // The deviation of ln(latency) between the calls of one worker.
  double stalls = 0;      // The share of calls that take `stall_factor` times as long.
  double stall_factor = 1;
  int stall_period = 0;  // Or every so many calls do.
  int cold_calls = 0;    // The first, which take `cold_s`.
  double cold_s = 0;
};

// Workers and a clock that cost nothing. A build's files are its revision; the tests say how each
// revision behaves.
class SimulatedMachine : public Machine {
 public:
  std::function<Behaviour(int revision, const Case&)> behaviour = [](int, const Case&) {
    return Behaviour();
  };
  std::function<void()> on_load = [] {};
  double host_factor = 1;  // Slows all that runs.
  std::string host = "one";
  double free_memory_mb = 1e6;
  bool throttled = false;
  double spikes = 0;  // The share of all calls that the host makes two to ten times as long.
  double second_start_factor = 1;  // Slows a worker that starts while another lives.
  double steal_tick_s = 0;
  // Set, only this revision is on the disk, whichever a program was made for.
  std::optional<int> upgraded_in_place;
  int loads = 0;
  int most_alive = 0;

  void Wait(double seconds) { clock_ += seconds; }

  std::unique_ptr<Runner> Load(const Launch& launch) override {
    on_load();
    ++loads;
    return std::make_unique<SimulatedRunner>(*this, launch);
  }
  bool Intact(const FileHashes&) override { return true; }
  Build Conceal(Build whole) override {
    whole.whole = std::make_shared<const Build>(whole);
    return whole;
  }
  Build Recall(const Build& published) override { return published; }
  std::string Keep(const Build&) override { return ""; }
  std::vector<Launch> WaysToRun(const Build& build, const Launch& launch) override {
    Launch way = launch;
    way.program = build.program;
    return {way};
  }
  double Now() override { return clock_; }
  HostRecord DescribeHost() override { return {host, {{"kernel", host}}}; }
  std::map<std::string, double> Probe(const Placement&) override { return {{"fma", host_factor}}; }
  Interference ReadSignals(const Placement&) override {
    return {steal_tick_s > 0 ? std::floor(steal_s_ / steal_tick_s) * steal_tick_s : steal_s_, 0,
            periods_ += throttled};
  }
  double FreeMemoryMb(const Placement&) override { return free_memory_mb; }

 private:
  class SimulatedRunner : public Runner {
   public:
    SimulatedRunner(SimulatedMachine& machine, const Launch& launch)
        : machine_(machine),
          role_(launch.role),
          revision_(machine.upgraded_in_place.value_or(std::stoi(launch.program.revision))),
          does_(machine.behaviour(revision_, launch.subject)) {
      // Three processes in a hundred are unlucky in their memory layout.
      const double spike = machine.random_() % 100 < 3 ? 1.03 : 1;
      does_.latency_s *= spike * machine.host_factor * machine.Noise(does_.noise / std::sqrt(2));
      if (machine.alive_ > 0) does_.latency_s *= machine.second_start_factor;
      does_.memory_mb *= machine.Noise(0.003);
      loaded_.executed = launch.subject;
      loaded_.compile_s = does_.compile_s * machine.host_factor * machine.Noise(0.03);
      loaded_.workload = does_.workload;
      machine.clock_ += *loaded_.compile_s;
      machine.most_alive = std::max(machine.most_alive, ++machine.alive_);
    }
    ~SimulatedRunner() override { --machine_.alive_; }

    const Loaded& loaded() const override { return loaded_; }
    std::vector<double> Run(int calls) override {
      if (does_.crashes) throw CaseFailure(Status::kFailToRun, "it crashed", role_);
      const bool preempted =
          does_.preempted > 0 && machine_.random_() % 100 < 100 * does_.preempted;
      const double waited_s =
          preempted ? does_.most_delay * does_.latency_s * (machine_.random_() % 100) / 100 : 0;
      (does_.by_a_guest ? machine_.steal_s_ : waited_s_) += calls * waited_s;
      std::vector<double> seconds;
      while (std::ssize(seconds) < calls)
        machine_.clock_ += seconds.emplace_back(NextCall() + waited_s);
      return seconds;
    }
    std::optional<Accuracy> Check() override { return Accuracy{true, 1, {}, {}}; }
    std::vector<Operator> Profile(int) override { return {}; }
    void SaveOutputs(const std::filesystem::path&) override {}
    Binding ReadBinding() override { return {}; }
    WorkerUsage ReadUsage() override { return {0, waited_s_}; }
    double ReadPeakMemoryMb() override { return does_.memory_mb; }
    FileHashes Libraries() override { return {}; }
    Footprint Files() override { return {{{"worker", std::to_string(revision_)}}}; }

   private:
    double NextCall() {
      if (++calls_ <= does_.cold_calls) return does_.cold_s;
      double seconds = does_.latency_s;
      if (does_.call_noise > 0) seconds *= machine_.Noise(does_.call_noise);
      const bool is_due = does_.stall_period > 0 && calls_ % does_.stall_period == 0;
      if (is_due || machine_.Happens(does_.stalls)) seconds *= does_.stall_factor;
      return machine_.Happens(machine_.spikes) ? seconds * (2 + machine_.random_() % 9) : seconds;
    }

    SimulatedMachine& machine_;
    std::string role_;
    int revision_;
    Behaviour does_;
    Loaded loaded_;
    double waited_s_ = 0;
    int calls_ = 0;
  };

  bool Happens(double share) { return share > 0 && random_() % 10'000 < 10'000 * share; }
  double Noise(double deviation) { return std::exp(deviation * normal_(random_)); }

  std::mt19937_64 random_{1};  // NOLINT(bugprone-random-generator-seed): tests must repeat.
  std::normal_distribution<double> normal_;
  double clock_ = 0;
  double steal_s_ = 0;
  long periods_ = 0;
  int alive_ = 0;
};

}  // namespace nightbench
