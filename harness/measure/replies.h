#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "harness/measure/machine.h"

// What the replies of docs/protocol.md mean. One that breaks the protocol is a CaseFailure.
namespace nightbench {

struct LoadReply {
  Loaded loaded;
  std::vector<std::string> modules;
};

LoadReply ReadLoadReply(const nlohmann::json& reply, const Case& asked);
std::vector<double> ReadRunReply(const nlohmann::json& reply, int calls);
Accuracy ReadCheckReply(const nlohmann::json& reply);
std::vector<Operator> ReadProfileReply(const nlohmann::json& reply);

// Whether the worker did what was asked: false if it does not support that. Any other refusal is
// thrown, with the status `otherwise` unless it names its own.
bool ReadConsent(const nlohmann::json& reply, Status otherwise);

// The entries of an object, with those that are not strings spelt as JSON.
std::map<std::string, std::string> AsTexts(const nlohmann::json& object);

}  // namespace nightbench
