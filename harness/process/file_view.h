#pragma once

#include <string>
#include <vector>

namespace nightbench {

// One change that a process sees in the file system, and no other does.
struct ViewStep {
  enum class Action {
    kCover,         // Hides a folder behind an empty one in memory. The rest fill such folders.
    kCoverOnDisk,   // The same, behind the folder `source`.
    kFolder,        // An empty one.
    kLink,          // A symbolic link to `source`.
    kShow,          // The real file or folder, if it still exists.
    kShowReadOnly,  // The file `source`.
    kCopy,          // The same, as a copy that may be written.
    kBlank,         // A file of zeros.
  };

  Action action;
  std::string path;  // With no link in it.
  std::string source = {};
  unsigned mode = 0;
  long size = 0;
  long modified_ns = 0;
};

using FileView = std::vector<ViewStep>;

// Moves the calling process, which must have one thread, into a mount namespace with these changes.
// An ordinary user needs user namespaces for that. Returns false, with errno set, on failure.
bool EnterView(const FileView& view);

// Why no process can have a view here; empty if it can.
const std::string& ViewProblem();

}  // namespace nightbench
