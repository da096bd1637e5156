#include "harness/process/log_file.h"

#include <fstream>
#include <string>

namespace nightbench {

void AppendToLog(const std::filesystem::path& log, std::string_view text) {
  constexpr size_t kKept = kMaxLogBytes / 4;
  std::error_code absent;
  const size_t size = std::filesystem::file_size(log, absent);
  if ((absent ? 0 : size) + text.size() <= kMaxLogBytes) {
    std::ofstream(log, std::ios::app) << text;
    return;
  }
  std::ifstream before(log);
  const std::string whole = std::string(std::istreambuf_iterator(before), {}).append(text);
  if (whole.size() < 2 * kKept) return;
  std::ofstream(log) << whole.substr(0, kKept) << "\n[nightbench cut this log here]\n"
                     << whole.substr(whole.size() - kKept);
}

}  // namespace nightbench
