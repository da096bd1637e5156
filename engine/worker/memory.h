#pragma once

#include <optional>
#include <stdexcept>

#include <new>
#include "engine/program/program.h"

// A case that cannot fit is refused before it takes the memory: the kernel's way of refusing is to
// stall the host, and then to kill some process.
namespace nightbench::worker {

// A bad_alloc, so that it passes through whatever turns other errors into faults of the model.
class DoesNotFit : public std::bad_alloc {
 public:
  explicit DoesNotFit(const std::string& reason) : reason_(reason) {}
  const char* what() const noexcept override { return reason_.what(); }

 private:
  std::runtime_error reason_;
};

// What the worker was told that it may take.
class MemoryBudget {
 public:
  explicit MemoryBudget(std::optional<double> megabytes) : megabytes_(megabytes) {}

  // Throws DoesNotFit, with both figures. `purpose` reads like "to run".
  void Require(double bytes, std::string_view purpose) const;

 private:
  std::optional<double> megabytes_;
};

// The bytes of a graph's tensors at one size.
struct Footprint {
  Footprint(const engine::Graph& graph, const engine::Sizes& sizes);

  // Each errs low, so that no case is refused that would have fitted. A compiled program's
  // workspace is known only once it is planned, and is left out.
  double ToRun(engine::Backend backend) const;
  double ToCheck() const;

  double weights = 0;
  double inputs = 0;
  double outputs = 0;
  double temporaries = 0;  // The most that are alive at once, operator by operator.
};

}  // namespace nightbench::worker
