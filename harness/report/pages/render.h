#pragma once

#include <map>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace nightbench {

// The files of report/templates/, by name.
extern const std::map<std::string_view, std::string_view> kTemplates;

// Fills in a template. Every string of `view` is escaped for the format that the name's extension
// gives, so no template can forget to. Markdown must put those under the key "commands" in a block
// of code, where nothing needs escaping.
std::string Render(const std::string& name, const nlohmann::json& view);

}  // namespace nightbench
