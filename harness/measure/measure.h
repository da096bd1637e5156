#pragma once

#include <functional>
#include <span>

#include "harness/measure/context.h"

namespace nightbench {

// Rows take turns within a group, so that a burst of noise costs each of them one pair.
inline constexpr size_t kGroupSize = 8;

// Gives each job exactly one row, passed to `on_row` as soon as it is final. The night's error
// level is shared among `suite_size` rows, of which these may be only some.
void MeasureRows(const MeasureContext& context, std::span<const Job> jobs, size_t suite_size,
                 const std::function<RowHistory(const Job&)>& history_of,
                 const std::function<void(Row)>& on_row);

Row MeasureRow(const MeasureContext& context, const Job& job, const RowHistory& earlier = {});

// A history in which `old` is all that there is, for a verdict on demand.
RowHistory HistoryOf(const OldSide& old, std::span<const Metric> metrics);

// A stored build, with the case of the last row of this key that it ran.
std::optional<OldSide> FindOldSide(const History& history, const std::string& key,
                                   const std::string& build);

// The build that a job's program loads now.
Build IdentifyBuild(Machine& machine, const Job& job);

}  // namespace nightbench
