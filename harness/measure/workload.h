#pragma once

#include <string>

#include "harness/builds/fingerprint.h"
#include "harness/records/case.h"

namespace nightbench {

// Stands in for the hash of a worker or command that gives none: that of the case's files.
inline std::string WorkloadOf(const Case& subject) {
  return subject.model_hash + CurrentHash(subject.weights).value_or("") +
         CurrentHash(subject.inputs).value_or("");
}

}  // namespace nightbench
