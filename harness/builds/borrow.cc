#include "harness/builds/borrow.h"

#include <algorithm>

#include "harness/builds/conceal.h"
#include "harness/builds/file_hashes.h"
#include "harness/builds/fingerprint.h"
#include "harness/builds/footprint.h"

namespace nightbench {

std::vector<std::set<std::string>> WhatToBorrow(const Build& whole, const Environment& tonights) {
  constexpr size_t kMostCombined = 3;
  constexpr size_t kMostTriedAlone = 8;
  const Program& program = whole.program;
  std::set<std::string> unknown;
  std::vector<std::string> changed;
  for (const auto& [name, value] : tonights) {
    const auto own = program.secrets.find(name);
    if (own != program.secrets.end()) {
      if (own->second != value) changed.push_back(name);
    } else if (program.secret_labels.contains(name)) {
      unknown.insert(name);
    } else if (whole.format == 1 && !program.environment.contains(name)) {
      changed.push_back(name);  // It may have had the variable, and left no record of it.
    }
  }
  for (const auto& [path, hash] : whole.files) {
    const bool is_snapshot = whole.paths.contains(path) && !hash.starts_with(kLabelled);
    if (is_snapshot && IsGuessable(path) && !IsCode(path) && CurrentHash(path) != hash)
      changed.push_back(path);
  }

  std::vector<std::set<std::string>> sets = {unknown};
  for (size_t i = 0; i < std::min(changed.size(), kMostTriedAlone); ++i) {
    const size_t extended = changed.size() <= kMostCombined ? sets.size() : 1;
    for (size_t set = 0; set < extended; ++set)
      sets.emplace_back(std::set(sets[set])).insert(changed[i]);
  }
  if (changed.size() > kMostCombined)
    sets.emplace_back(unknown).insert(changed.begin(), changed.end());
  std::ranges::stable_sort(sets, {}, [](const auto& set) { return set.size(); });
  return sets;
}

Build WithBorrowed(Build whole, const std::set<std::string>& borrowed,
                   const Environment& tonights) {
  for (const std::string& name : borrowed) {
    if (tonights.contains(name)) {
      whole.program.secrets[name] = tonights.at(name);
    } else if (const auto facts = FactsOf(name)) {
      whole.files[name] = CurrentHash(name).value_or("");
      whole.paths[name].size = facts->st_size;
      whole.paths[name].modified_ns = ModifiedNs(*facts);
    }
  }
  return whole;
}

}  // namespace nightbench
