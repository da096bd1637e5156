#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

namespace nightbench {

// Fills in a file of report/templates/. Every string of `view` is escaped for the format that the
// name's extension gives, so no template can forget to. Markdown must put those under the key
// "commands" in a block of code, where nothing needs escaping.
std::string Render(const std::string& name, const nlohmann::json& view);

}  // namespace nightbench
