#pragma once

#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>

namespace nightbench {

enum class ExitStatus { kClean = 0, kFindings = 1, kBadUsage = 2, kUnfinished = 3 };

// An error that ends the command. Its text is written for the user.
class Error : public std::runtime_error {
 public:
  Error(ExitStatus status, const std::string& text) : std::runtime_error(text), status_(status) {}
  ExitStatus status() const { return status_; }

 private:
  ExitStatus status_;
};

// Bad arguments or input.
class UsageError : public Error {
 public:
  explicit UsageError(const std::string& text) : Error(ExitStatus::kBadUsage, text) {}
};

// The harness could not finish.
class HarnessError : public Error {
 public:
  explicit HarnessError(const std::string& text) : Error(ExitStatus::kUnfinished, text) {}
};

// Any error but ours means that the harness could not finish.
ExitStatus ExitStatusOf(const std::exception& error);

// The whole of a process's work. Returns the status to exit with.
int RunAndLogErrors(const std::function<ExitStatus()>& work);

// Throws a HarnessError that reads "cannot `action`: " and the meaning of errno.
[[noreturn]] void ThrowErrno(std::string_view action);

}  // namespace nightbench
