#include "harness/process/reply.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <stdexcept>

#include "harness/base/parse_json.h"

namespace nightbench {
namespace {

using nlohmann::json;

// The protocol's own words stay, even where a variable's value happens to be one.
bool IsProtocolWord(const std::string& key, const json& value) {
  return (key == "error" && value == "unsupported") ||
         (key == "bf16" && (value == "native" || value == "emulated"));
}

// Keys are the protocol's, except in the objects whose names the worker chooses.
void MaskTexts(json& value, const Secrets& secrets, const std::string& within) {
  if (value.is_string() && !IsProtocolWord(within, value))
    value = secrets.Masked(value.get_ref<const std::string&>());
  if (value.is_array()) {
    for (json& element : value) MaskTexts(element, secrets, within);
  } else if (value.is_object()) {
    const bool has_free_keys = within == "versions" || within == "compile_phases" ||
                               within == "size" || within == "sizes_run";
    json masked = json::object();
    for (const auto& [key, entry] : value.items()) {
      MaskTexts(masked[has_free_keys ? secrets.Masked(key) : key] = std::move(entry), secrets,
                has_free_keys ? within : key);
    }
    value = std::move(masked);
  }
}

}  // namespace

json ParseReply(std::string_view line, const Secrets& secrets) {
  json reply;
  try {
    reply = ParseJson(line);
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(fmt::format("did not reply with a JSON object ({})", error.what()));
  }
  if (!reply.is_object()) throw std::invalid_argument("did not reply with a JSON object");
  if (!reply["ok"].is_boolean()) {
    throw std::invalid_argument("replied without \"ok\": true or false");
  }
  // The names and paths under these keys are acted on, and a short secret may be a part of one.
  for (const auto& [key, value] : reply.items()) {
    if (key != "case" && key != "modules" && key != "models" && key != "feeds" && key != "status" &&
        key != "model_hash") {
      MaskTexts(value, secrets, key);
    }
  }
  return reply;
}

}  // namespace nightbench
