#include <algorithm>
#include <numeric>

#include "engine/plan/execute.h"
#include "engine/program/program.h"
#include "engine/program/slicing.h"

namespace nightbench::engine {

const Program::Schedule& Program::ScheduleFor(const Sizes& sizes) {
  if (const auto found = schedules_.find(sizes); found != schedules_.end()) return found->second;
  Schedule schedule{
      .stages = {}, .batch = sliced_symbol_ ? sizes.at(*sliced_symbol_) : 1, .outputs = {}};
  const std::vector<Type> types = graph_.TypesAt(sizes);
  for (const Output& output : graph_.outputs()) schedule.outputs.push_back(types[output.value]);

  const int threads = plan_options_.threads;
  int64_t first_sample = 0;
  for (const Slices& slices : sliced_symbol_
                                  ? SliceBatch(schedule.batch, threads, SamplesInSlice(sizes))
                                  : std::vector<Slices>{{1, 1, threads}}) {
    Sizes slice_sizes = sizes;
    if (sliced_symbol_) slice_sizes[*sliced_symbol_] = slices.samples;
    PlanOptions options = plan_options_;
    options.threads = slices.threads;
    Plan plan = MakePlan(graph_, slice_sizes, options, weights_);
    const int64_t bytes = plan.workspace_bytes() * (threads / plan.threads);
    if (bytes > workspace_bytes_) {
      workspace_ = AllocateStorage(bytes);
      workspace_bytes_ = bytes;
    }
    schedule.stages.push_back({std::move(plan), first_sample, slices.samples, slices.count});
    first_sample += slices.samples * slices.count;
  }
  return schedules_.emplace(sizes, std::move(schedule)).first->second;
}

// Each slice reads all the weights again, while a longer one pushes its own tensors out of the
// cache. So slices grow until their tensors are a fair share of the weights.
int64_t Program::SamplesInSlice(Sizes sizes) const {
  constexpr int64_t kWeightsForEachElement = 20;
  sizes[*sliced_symbol_] = 1;
  const std::vector<Type> types = graph_.TypesAt(sizes);
  int64_t weights = 0;
  int64_t largest = 1;
  for (NodeId id = 0; id < graph_.size(); ++id) {
    const Node& node = graph_[id];
    if (node.Is(kConstant)) weights += node.constant.elements();
    // Only what is read again counts, which leaves out the outputs.
    for (const NodeId input : node.inputs) {
      if (input == kAbsent || !Product(graph_[input].type.shape).Mentions(*sliced_symbol_))
        continue;
      largest = std::max(largest, Product(types[input].shape).value());
    }
  }
  return std::max<int64_t>(1, weights / (kWeightsForEachElement * largest));
}

NamedTensors Program::Run(const NamedTensors& inputs) {
  return Run(ScheduleFor(graph_.SizesOf(inputs)), inputs, nullptr);
}

NamedTensors Program::Run(const Schedule& schedule, const NamedTensors& inputs,
                          StepSeconds* seconds) {
  NamedTensors outputs;
  for (size_t i = 0; i < schedule.outputs.size(); ++i) {
    const Type& type = schedule.outputs[i];
    outputs[graph_.outputs()[i].name] = Tensor::Allocate(type.dtype, ValuesOf(type.shape));
  }
  for (size_t index = 0; index < schedule.stages.size(); ++index) {
    const Stage& stage = schedule.stages[index];
    const auto run_slice = [&](int64_t slice, int thread) {
      const auto address = [&](const Tensor& tensor) {
        const int64_t sample = stage.first_sample + slice * stage.samples;
        return tensor.data<std::byte>() + tensor.bytes() / schedule.batch * sample;
      };
      Binding binding;
      for (const NodeId id : graph_.inputs())
        binding.inputs.push_back(address(inputs.at(graph_[id].name)));
      for (const Output& output : graph_.outputs())
        binding.outputs.push_back(address(outputs.at(output.name)));
      binding.workspace = workspace_.get() + thread * stage.plan.workspace_bytes();
      binding.step_seconds = seconds ? (*seconds)[index][thread].data() : nullptr;
      Execute(stage.plan, binding);
    };
    if (stage.slices == 1) {
      run_slice(0, 0);
    } else {
      ForEachOnThreads(stage.slices, plan_options_.threads, run_slice);
    }
  }
  return outputs;
}

std::vector<OperatorProfile> Program::Profile(const NamedTensors& inputs, int calls) {
  const Schedule& schedule = ScheduleFor(graph_.SizesOf(inputs));
  StepSeconds seconds;
  for (const Stage& stage : schedule.stages) {
    seconds.emplace_back(plan_options_.threads / stage.plan.threads,
                         std::vector<double>(stage.plan.steps.size()));
  }
  for (int call = 0; call < calls; ++call) Run(schedule, inputs, &seconds);

  std::vector<OperatorProfile> profiles;
  std::map<std::pair<std::string, std::string>, size_t> position;
  for (size_t index = 0; index < schedule.stages.size(); ++index) {
    const Stage& stage = schedule.stages[index];
    for (const PlannedNode& node : stage.plan.nodes) {
      const auto [at, is_new] = position.try_emplace({node.name, node.op}, profiles.size());
      // A node's last step does its main work; any before it prepare its operands.
      if (is_new) {
        profiles.push_back(
            {node.name, node.op, stage.plan.steps[node.steps.end - 1].implementation, node.shape});
      }
      OperatorProfile& profile = profiles[at->second];
      profile.flops += node.flops * stage.slices;
      for (const std::vector<double>& thread : seconds[index]) {
        profile.seconds += std::accumulate(thread.begin() + node.steps.begin,
                                           thread.begin() + node.steps.end, 0.0) /
                           (static_cast<double>(seconds[index].size()) * calls);
      }
    }
  }
  return profiles;
}

}  // namespace nightbench::engine
