#pragma once

#include <functional>

#include "harness/records/build.h"

// A build's record goes into a results folder, which people publish.
namespace nightbench {

// Starts a label that stands in place of a hash.
inline constexpr std::string_view kLabelled = "private:";

// Gives a label that stands for a text, and from which the text cannot be guessed.
using Labeller = std::function<std::string(std::string_view)>;

inline constexpr long kLongestGuessable = 4096;

// Whether it lies among the system's files or Python's packages, which hold no secrets.
bool IsInstalledSoftware(const std::string& path);

// Whether a file is so short that its hash would let someone guess a password in it.
bool IsGuessable(const std::string& path);

// The record to publish, which holds `whole` in memory. Labels stand for the secrets and for the
// hashes of guessable files, and a secret in a path is masked.
Build Concealed(Build whole, const Labeller& label);

// As much of the whole record as its published one gives, for a user without the private copy. A
// concealed file that has its old size and age is taken to be the old one.
Build Reconstructed(Build published);

}  // namespace nightbench
