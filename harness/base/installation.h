#pragma once

#include <filesystem>

namespace nightbench {

// Where this program and its companions are. A build tree and an installation have one layout:
// programs in bin/, everything else in share/nightbench/.
std::filesystem::path ProgramPath();
std::filesystem::path NativeWorkerPath();
std::filesystem::path SharedFolder();
std::filesystem::path PythonWorkerPath();

}  // namespace nightbench
