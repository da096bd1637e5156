#pragma once

#include <filesystem>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>

namespace nightbench {

// The facts about a machine that bear on timings. A string is empty where the kernel does not say.
struct Host {
  std::string name;
  std::string cpu;  // The model's name.
  std::string isa;  // The instruction sets that matter to kernels, such as "avx2 fma".
  std::string microcode;
  std::string kernel;
  int online_cpus = 0;
  long memory_mb = 0;           // Installed, or the cgroup's limit if that is lower.
  std::string governor;         // The distinct frequency governors, joined by commas.
  std::string turbo;            // "on" or "off".
  std::string smt;              // "on" or "off".
  std::string isolated_cpus;    // A list such as "2-7".
  std::string huge_pages;       // Transparent ones: "always", "madvise" or "never".
  std::optional<double> quota;  // The cgroup's limit, in CPUs.
  bool bf16 = false;            // The CPU has bf16 arithmetic.
  bool counters = false;        // This user may count instructions with hardware counters.
  double load = 0;              // The one-minute load average.
};

// `root` stands for "/", so that a saved /proc and /sys can be read.
Host ReadHost(const std::filesystem::path& root = "/");

// A readable name that machines with the same processors share, such as "AMD EPYC 7B13 x64".
std::string HostClass(const Host& host);

// A hash of the class and of the settings that move timings: microcode, kernel, governor, turbo,
// huge pages and quota. The name is no part of it, so like nodes of a fleet share one history.
std::string HostFingerprint(const Host& host);

// The fields above, with "class" and "fingerprint".
void to_json(nlohmann::json& json, const Host& host);

}  // namespace nightbench
