#pragma once

#include <sys/types.h>

#include <map>
#include <string>
#include <vector>

namespace nightbench {

// The most memory that these processes may have held at once, with what they share counted once.
// It is 0 if they are gone. 1 MB = 2^20 B.
double PeakMemoryMb(const std::vector<pid_t>& processes);

// Tells the time that a worker waited for other processes from the time that it waited for itself.
class WaitMeter {
 public:
  // The longest that any one of its threads has been kept from a CPU by others since the last call.
  double WaitedForOthers(const std::vector<pid_t>& processes, size_t cpus);

 private:
  struct Times {
    double ran_s = 0;
    double waited_s = 0;
  };

  // What threads and children that have ended since ran, given what the living threads did.
  double RanBeforeEnding(const std::vector<pid_t>& processes, double living_s);

  std::map<std::string, Times> threads_;
  std::map<pid_t, double> process_s_;
  long children_ticks_ = 0;
  long children_faults_ = 0;
};

}  // namespace nightbench
