#include "harness/process/reply.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <stdexcept>

#include "harness/base/parse_json.h"

namespace nightbench {
namespace {

using nlohmann::json;

void MaskTexts(json& value, const Secrets& secrets) {
  if (value.is_string()) value = secrets.Masked(value.get_ref<const std::string&>());
  if (value.is_array()) {
    for (json& element : value) MaskTexts(element, secrets);
  } else if (value.is_object()) {
    json masked = json::object();
    for (const auto& [key, entry] : value.items()) {
      MaskTexts(masked[secrets.Masked(key)] = std::move(entry), secrets);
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
    if (key != "case" && key != "modules" && key != "models" && key != "feeds") {
      MaskTexts(value, secrets);
    }
  }
  return reply;
}

}  // namespace nightbench
