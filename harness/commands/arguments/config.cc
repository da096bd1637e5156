#include "harness/commands/arguments/config.h"

#include "harness/commands/arguments/build.h"
#include "harness/config/shipped.h"
#include "harness/source/commit_builder.h"

namespace nightbench {

Config ConfigFrom(const Arguments& arguments) {
  const auto name = arguments.Text("--config");
  Config config = name ? ReadNamedConfig(*name) : Config();
  if (!name || arguments.Has("--results")) {
    const std::string results = arguments.Text("--results").value_or("results");
    if (results.empty()) throw UsageError("--results needs a folder");
    config.results = std::filesystem::absolute(results).lexically_normal();
  }
  return config;
}

Config BuiltConfigFrom(const Arguments& arguments, const Request& request) {
  Config config = ConfigFrom(arguments);
  if (arguments.Has("--build")) {
    for (const std::string& text : arguments.All("--build")) {
      const std::optional<BuildSpec> spec =
          SpecFromArgument("--build", text, config, request.task.subject.backend);
      if (!spec) throw UsageError("--build: '" + text + "' is no file, folder or NAME=VALUE");
      config.build = *spec;
    }
    return config;
  }
  return arguments.Has("--dry-run") ? config : Built(config);
}

std::filesystem::path ResultsFrom(const Arguments& arguments) {
  return ConfigFrom(arguments).results;
}

}  // namespace nightbench
