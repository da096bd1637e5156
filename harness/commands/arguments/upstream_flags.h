#pragma once

#include <vector>

#include "harness/commands/subcommand.h"
#include "harness/records/row.h"

// The spellings that users of PyTorch's benchmarks/dynamo type, for `run`.
namespace nightbench {

// `options`, with the further spellings of those that have any, and then upstream's own.
std::vector<Option> WithUpstreamFlags(std::vector<Option> options);

// Throws UsageError for flags that contradict each other, or an --output that cannot be added to.
void ApplyUpstreamFlags(const Arguments& arguments, Case& subject);

// Adds the row to the file of --output.
void AppendOutput(const Arguments& arguments, const Row& row);

}  // namespace nightbench
