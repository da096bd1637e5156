#pragma once

#include <filesystem>

#include "harness/commands/subcommand.h"
#include "harness/config/config.h"

// The arguments that name a config, its build and its results folder.
namespace nightbench {

inline const Option kBuildConfigOption = {
    .name = "--config",
    .value = "FILE",
    .help = "Take the build and further backends from a config",
    .repeats = true};
inline const Option kBuildOption = {
    .name = "--build",
    .value = "BUILD",
    .help = "What to run in place of the current build, as for ab; each adds to the last",
    .repeats = true};
inline const Option kResultsOption = {"--results", "DIR",
                                      "The folder of the nights: the config's, or else results"};
inline const Option kResultsConfigOption = {"--config", "FILE",
                                            "Use this config's suite and results folder"};

// The config of --config, or the defaults, with --results applied.
Config ConfigFrom(const Arguments& arguments);

// The same with --build applied to the request's backend, and fetched and built if it names a
// repository.
Config BuiltConfigFrom(const Arguments& arguments, const Request& request);

std::filesystem::path ResultsFrom(const Arguments& arguments);

}  // namespace nightbench
