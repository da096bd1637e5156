#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>
#include <vector>

namespace nightbench {

// A process may end at any moment, so all of these read one that is gone as empty.

std::filesystem::path ProcessFolder(pid_t process);

// Children, their children and so on; parents come first.
std::vector<pid_t> Descendants(pid_t ancestor);

// The /proc folder of every thread of the processes.
std::vector<std::filesystem::path> ThreadFolders(const std::vector<pid_t>& processes);

// A field of a process's or thread's stat file. They count from the state, because the name before
// it may hold spaces and brackets.
std::string StatField(const std::filesystem::path& folder, size_t index);

// The scheduler's letter for a thread: 'R', 'S', 'T' and so on, or 'X' if it is gone.
char ThreadState(const std::filesystem::path& folder);

// The files that a process has mapped as code and that still exist.
std::vector<std::filesystem::path> MappedCode(pid_t process);

}  // namespace nightbench
