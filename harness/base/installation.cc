#include "harness/base/installation.h"

namespace nightbench {

namespace fs = std::filesystem;

fs::path ProgramPath() {
  // The link's own file name gains " (deleted)" when the program is upgraded while it runs.
  return fs::read_symlink("/proc/self/exe").replace_filename("nightbench");
}

fs::path NativeWorkerPath() { return ProgramPath().replace_filename("nightbench-worker"); }

fs::path SharedFolder() { return ProgramPath().parent_path().parent_path() / "share/nightbench"; }

fs::path PythonWorkerPath() { return fs::weakly_canonical(SharedFolder() / "python_worker"); }

}  // namespace nightbench
