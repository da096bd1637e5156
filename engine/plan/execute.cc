#include "engine/plan/execute.h"

#include <omp.h>

#include <atomic>
#include <exception>

namespace nightbench::engine {
namespace {

using Kind = Buffer::Kind;

// An exception may not leave a parallel region, so the first waits here while the rest is skipped.
class FirstError {
 public:
  template <class Work>
  void Guard(const Work& work) {
    if (failed_.load(std::memory_order_relaxed)) return;
    try {
      work();
    } catch (...) {
      if (!failed_.exchange(true)) error_ = std::current_exception();
    }
  }

  void Rethrow() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  std::atomic<bool> failed_ = false;
  std::exception_ptr error_;
};

class Execution {
 public:
  Execution(const Plan& plan, const Binding& binding) : plan_(plan), binding_(binding) {
    addresses_.reserve(plan.buffers.size());
    for (const Buffer& buffer : plan.buffers) addresses_.push_back(AddressOf(buffer));
    if (!plan.uses_arena) allocations_.resize(plan.buffers.size());
    if (binding.step_seconds) clock_ = omp_get_wtime();
  }

  void Run() {
    const int64_t count = std::ssize(plan_.steps);
    for (int64_t index = 0; index < count;) {
      const Step& step = plan_.steps[index];
      int64_t end = index + 1;
      if (!plan_.uses_arena) AllocateFor(step);
      if (plan_.threads == 1 || step.starts_threads) {
        step.run(FrameOf(0), {});
        RecordTime(index);
      } else {
        while (plan_.uses_arena && end < count && !plan_.steps[end].starts_threads) ++end;
        RunTogether({index, end});
      }
      if (!plan_.uses_arena) FreeAfter(index);
      index = end;
    }
  }

 private:
  std::byte* AddressOf(const Buffer& buffer) const {
    if (buffer.kind == Kind::kConstant) return buffer.storage.get();
    if (buffer.kind == Kind::kInput) return binding_.inputs[buffer.index];
    if (buffer.kind == Kind::kOutput) return binding_.outputs[buffer.index];
    return binding_.workspace + buffer.offset;
  }

  Frame FrameOf(int thread) const {
    return {addresses_.data(),
            binding_.workspace + plan_.arena_bytes + thread * plan_.scratch_bytes};
  }

  void RunTogether(Range steps) {
    FirstError error;
#pragma omp parallel num_threads(plan_.threads)
    {
      const int thread = omp_get_thread_num();
      for (int64_t index = steps.begin; index < steps.end; ++index) {
        error.Guard([&] { plan_.steps[index].run(FrameOf(thread), {thread, plan_.threads}); });
#pragma omp barrier
        if (thread == 0) RecordTime(index);
      }
    }
    error.Rethrow();
  }

  void AllocateFor(const Step& step) {
    const int id = step.writes.buffer;
    if (plan_.buffers[id].kind != Kind::kTemporary || allocations_[id]) return;
    allocations_[id] = AllocateStorage(plan_.buffers[id].bytes);
    addresses_[id] = allocations_[id].get();
  }

  void FreeAfter(int64_t index) {
    for (const View& view : plan_.steps[index].reads) {
      if (view && plan_.buffers[view.buffer].lifetime.end == index + 1) {
        allocations_[view.buffer].reset();
      }
    }
  }

  void RecordTime(int64_t index) {
    if (binding_.step_seconds == nullptr) return;
    const double now = omp_get_wtime();
    binding_.step_seconds[index] += now - clock_;
    clock_ = now;
  }

  const Plan& plan_;
  const Binding& binding_;
  std::vector<std::byte*> addresses_;
  std::vector<Storage> allocations_;
  double clock_ = 0;
};

}  // namespace

void Execute(const Plan& plan, const Binding& binding) {
  // oneDNN primitives must run with the thread count that they were made for.
  omp_set_num_threads(plan.threads);
  Execution(plan, binding).Run();
}

void ForEachOnThreads(int64_t count, int threads,
                      const std::function<void(int64_t job, int thread)>& run) {
  FirstError error;
  // A thread that is held up takes fewer jobs. Results do not depend on who ran which.
#pragma omp parallel for schedule(dynamic) num_threads(threads)
  for (int64_t job = 0; job < count; ++job) {
    error.Guard([&] { run(job, omp_get_thread_num()); });
  }
  error.Rethrow();
}

int TeamSize(int threads) {
  omp_set_dynamic(0);
  int size = 0;
#pragma omp parallel num_threads(threads)
#pragma omp single
  size = omp_get_num_threads();
  return size;
}

}  // namespace nightbench::engine
