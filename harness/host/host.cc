#include "harness/host/host.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "harness/base/files.h"
#include "harness/base/hash.h"
#include "harness/base/text.h"
#include "harness/placement/cgroup.h"
#include "harness/placement/index_list.h"

namespace nightbench {
namespace {

namespace fs = std::filesystem;

// In the spelling of /proc/cpuinfo, for x86 and then Arm.
constexpr std::array kKernelFeatures = {
    "sse4_2",   "avx2",  "fma",     "avx_vnni", "avx512f", "avx512_vnni", "avx512_bf16",
    "amx_bf16", "asimd", "asimddp", "sve",      "sve2",    "bf16"};

std::string CpuModel(std::string_view cpuinfo) {
  const std::string name = KernelField(cpuinfo, "model name");
  if (!name.empty()) return fmt::to_string(fmt::join(Words(name), " "));
  return fmt::format("Arm {} part {}", KernelField(cpuinfo, "CPU implementer"),
                     KernelField(cpuinfo, "CPU part"));
}

std::string InstructionSets(std::string_view cpuinfo) {
  const std::string listed = KernelField(cpuinfo, "flags") + KernelField(cpuinfo, "Features");
  const auto flags = Words(listed);
  std::vector<std::string_view> present;
  for (const std::string_view feature : kKernelFeatures) {
    if (std::ranges::find(flags, feature) != flags.end()) present.push_back(feature);
  }
  return fmt::to_string(fmt::join(present, " "));
}

std::string Switch(const fs::path& file, std::string_view on = "1") {
  const std::string value = ReadKernelFile(file);
  if (value.empty()) return "";
  return value == on ? "on" : "off";
}

// The choice in "always [madvise] never".
std::string Bracketed(std::string_view choices) {
  for (const std::string_view word : Words(choices)) {
    if (word.starts_with('[')) return std::string(word.substr(1, word.size() - 2));
  }
  return "";
}

bool CanCountInstructions() {
  perf_event_attr event = {};
  event.size = sizeof event;
  event.type = PERF_TYPE_HARDWARE;
  event.config = PERF_COUNT_HW_INSTRUCTIONS;
  event.disabled = event.exclude_kernel = event.exclude_hv = 1;
  return static_cast<bool>(Descriptor(syscall(SYS_perf_event_open, &event, 0, -1, -1, 0)));
}

long MemoryMb(const fs::path& root) {
  const long bytes = KernelCounter(ReadKernelFile(root / "proc/meminfo"), "MemTotal") * 1024;
  return std::min(bytes, CgroupMemoryLimit(root).value_or(bytes)) >> 20;
}

}  // namespace

Host ReadHost(const fs::path& root) {
  const fs::path cpus = root / "sys/devices/system/cpu";
  const std::string cpuinfo = ReadKernelFile(root / "proc/cpuinfo");
  const auto online = ParseIndexList(ReadKernelFile(cpus / "online")).value_or(std::vector<int>());
  std::set<std::string> governors;
  for (const int cpu : online) {
    governors.insert(ReadKernelFile(cpus / fmt::format("cpu{}/cpufreq/scaling_governor", cpu)));
  }
  governors.erase("");

  Host host;
  host.name = ReadKernelFile(root / "proc/sys/kernel/hostname");
  host.cpu = CpuModel(cpuinfo);
  host.isa = InstructionSets(cpuinfo);
  host.microcode = KernelField(cpuinfo, "microcode");
  host.kernel = ReadKernelFile(root / "proc/sys/kernel/osrelease");
  host.online_cpus = online.size();
  host.memory_mb = MemoryMb(root);
  host.governor = fmt::to_string(fmt::join(governors, ","));
  host.turbo = Switch(cpus / "intel_pstate/no_turbo", "0");
  if (host.turbo.empty()) host.turbo = Switch(cpus / "cpufreq/boost");
  host.smt = Switch(cpus / "smt/active");
  host.isolated_cpus = ReadKernelFile(cpus / "isolated");
  host.huge_pages = Bracketed(ReadKernelFile(root / "sys/kernel/mm/transparent_hugepage/enabled"));
  host.quota = CgroupCpuQuota(root);
  host.bf16 = host.isa.find("bf16") != std::string::npos;
  host.counters = CanCountInstructions();
  host.load = ParseNumber<double>(Split(ReadKernelFile(root / "proc/loadavg"), ' ')[0]).value_or(0);
  return host;
}

std::string HostClass(const Host& host) {
  return fmt::format("{} x{}", host.cpu, host.online_cpus);
}

std::string HostFingerprint(const Host& host) {
  return HashText(fmt::format("{}\n{}\n{}\n{}\n{}\n{}\n{}\n{}", HostClass(host), host.isa,
                              host.microcode, host.kernel, host.governor, host.turbo,
                              host.huge_pages, host.quota.value_or(0)));
}

void to_json(nlohmann::json& json, const Host& host) {
  json["name"] = host.name;
  json["class"] = HostClass(host);
  json["fingerprint"] = HostFingerprint(host);
  json["cpu"] = host.cpu;
  json["isa"] = host.isa;
  json["microcode"] = host.microcode;
  json["kernel"] = host.kernel;
  json["online_cpus"] = host.online_cpus;
  json["memory_mb"] = host.memory_mb;
  json["governor"] = host.governor;
  json["turbo"] = host.turbo;
  json["smt"] = host.smt;
  json["isolated_cpus"] = host.isolated_cpus;
  json["huge_pages"] = host.huge_pages;
  json["quota"] = host.quota ? nlohmann::json(*host.quota) : nlohmann::json();
  json["bf16"] = host.bf16;
  json["counters"] = host.counters;
  json["load"] = host.load;
}

}  // namespace nightbench
