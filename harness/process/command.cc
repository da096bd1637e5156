#include "harness/process/command.h"

#include <fmt/format.h>
#include <unistd.h>

#include "harness/process/capture.h"
#include "harness/process/log_file.h"
#include "harness/process/process_tree.h"
#include "harness/process/public_variables.h"
#include "harness/process/secrets.h"

namespace nightbench {

CommandResult RunCommand(const Command& command) {
  const Capture input, output, errors;
  if (!input.file().WriteAll(command.input)) ThrowErrno("store a command's input");
  lseek(input.file().get(), 0, SEEK_SET);

  ProcessTree tree({.arguments = command.arguments,
                    .environment = command.environment,
                    .folder = command.folder,
                    .streams = {input.file().get(), output.file().get(), errors.file().get()},
                    .cpus = command.cpus,
                    .nodes = command.nodes,
                    .may_leave_processes = command.may_leave_processes,
                    .view = command.view,
                    .watch = command.watch});
  if (!tree.start_error().empty()) return {false, "did not start", "", tree.start_error()};

  pollfd end = {tree.end_event(), POLLIN, 0};
  const bool ended = WaitWhileCapturing({&end, 1}, command.timeout, {&output, &errors});
  const int status = tree.Finish();
  const Secrets secrets(command.secrets ? *command.secrets : SecretsAmong(command.environment),
                        command.folder);
  return {.ok = ended && status == 0,
          .outcome = ended ? DescribeWaitStatus(status)
                           : fmt::format("timed out after {:g} s", command.timeout.count()),
          .output = output.ReadAll(),
          .errors = LastLines(secrets.Masked(errors.ReadAll(kMaxLogBytes)))};
}

}  // namespace nightbench
