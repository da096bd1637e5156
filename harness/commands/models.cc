#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "harness/commands/arguments/config.h"
#include "harness/config/catalog.h"
#include "harness/report/figures.h"
#include "harness/report/terminal/table.h"

namespace nightbench {
namespace {

using nlohmann::json;

ExitStatus ListBuiltIns(const Arguments& arguments) {
  json models = json::array();
  Table table(
      {"model", "suite", ">batch", ">seq", ">parameters", ">GFLOP a sample", "also called"});
  for (const ModelInfo& model : ListModels(ConfigFrom(arguments).build)) {
    models.push_back({{"name", model.name},
                      {"aliases", model.aliases},
                      {"suite", model.suite},
                      {"batch", model.batch},
                      {"seq", model.seq ? json(*model.seq) : json()},
                      {"parameters", model.parameters},
                      {"gflop", model.gflop}});
    table.Add({model.name, model.suite, FormatCount(model.batch), FormatCount(model.seq),
               FormatCount(model.parameters), FormatNumber(model.gflop),
               fmt::to_string(fmt::join(model.aliases, ", "))});
  }
  arguments.Print({{"models", models}}, table.Format());
  return ExitStatus::kClean;
}

}  // namespace

Subcommand ModelsSubcommand() {
  return {"models",
          "List the built-in models with their default sizes",
          "models",
          {{"--config", "FILE", "Ask the build of this config"}},
          ListBuiltIns};
}

}  // namespace nightbench
