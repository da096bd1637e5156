#pragma once

#include <filesystem>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include <span>
#include "harness/history/history.h"
#include "harness/records/outcome.h"
#include "harness/report/command_lines.h"
#include "harness/report/short_names.h"

// The larger parts of a view.
namespace nightbench {

// A night in a few words, and whether that is good, worth a look or bad.
struct Gist {
  std::string words;
  std::string tone;
};

Gist GistOf(const std::vector<Finding>& findings, NightState state, std::span<const Row> rows);

// The findings, by the section that shows them. Rows are named by their place in `rows`.
nlohmann::json SectionsOf(const std::vector<Finding>& findings, const std::vector<Row>& rows,
                          CommandLines& commands);

// How the rows' builds differ from those that they were compared with.
nlohmann::json SoftwareOf(const std::vector<Row>& rows, const History& history);

// The numbers that the page's script draws and sorts by, for each row in turn, as JSON.
std::string ChartsOf(const Outcome& outcome, const History& history, const ShortNames& shorten);

}  // namespace nightbench
