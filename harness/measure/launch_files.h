#pragma once

#include <list>
#include <optional>

#include "harness/builds/file_tokens.h"
#include "harness/builds/footprint.h"
#include "harness/builds/snapshots.h"
#include "harness/measure/machine.h"

namespace nightbench {

// The files of one launch: which it sees, and which it has read. It must outlive the process.
class LaunchFiles {
 public:
  // Throws CaseFailure if an old build's files cannot be restored.
  LaunchFiles(const Launch& launch, const Snapshots& snapshots);

  WorkerSpec Spec();
  // Without the launch's secrets, and the tokens in the files that it has read so far.
  std::string Masked(std::string_view text) const;

  FileHashes Hash(const std::vector<std::filesystem::path>& mapped) const;

  // `reported` are files that it is known to use. Throws CaseFailure if the loader took another
  // library than the one that was asked for.
  Footprint Read(const FileHashes& mapped, const std::vector<std::string>& reported);

 private:
  const Launch& launch_;
  std::list<TemporaryFolder> scratch_;
  std::filesystem::path cache_;
  FileView view_;
  FootprintRecorder recorder_;
  FileTokens tokens_;
  std::optional<PathWatch> watch_;
};

}  // namespace nightbench
