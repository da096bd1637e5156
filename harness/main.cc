#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <CLI/CLI.hpp>
#include <iostream>

#include "harness/base/interrupt.h"
#include "harness/base/text.h"
#include "harness/commands/subcommand.h"

namespace nightbench {
namespace {

// Cron mails whatever a job prints, so stderr gets only warnings and errors.
void LogToStderr() {
  const auto sink = std::make_shared<spdlog::sinks::stderr_sink_mt>();
  sink->set_level(spdlog::level::warn);
  sink->set_pattern("nightbench: %v");
  spdlog::set_default_logger(std::make_shared<spdlog::logger>("", sink));
}

void Declare(CLI::App& app, const Subcommand& command) {
  CLI::App& parser = *app.add_subcommand(command.name, command.summary);
  parser.footer("Example: nightbench " + command.example);
  for (const Option& option : command.options) {
    const bool positional = !option.name.starts_with('-');
    const std::string names = option.name + (option.aliases.empty() ? "" : "," + option.aliases);
    if (!positional && option.value.empty()) {
      parser.add_flag(names)->description(option.help)->disable_flag_override();
    } else if (positional && option.repeats) {
      parser.add_option(names)
          ->description(option.help)
          ->expected(1, -1)
          ->allow_extra_args()
          ->required(option.required);
    } else {
      parser.add_option(names)
          ->description(option.help)
          ->type_name(option.value)
          ->multi_option_policy(option.repeats ? CLI::MultiOptionPolicy::TakeAll
                                               : CLI::MultiOptionPolicy::Throw)
          ->required(positional || option.required);
    }
  }
  parser.add_flag("--json")->description("Print one JSON document on stdout");
}

Arguments Given(const CLI::App& parser, const Subcommand& command) {
  std::map<std::string, std::vector<std::string>> given;
  for (const Option& option : command.options) {
    const CLI::results_t& values = parser.get_option(option.name)->results();
    if (!values.empty()) given[option.name] = values;
  }
  if (parser.count("--json") > 0) given["--json"] = {""};
  return Arguments(std::move(given));
}

ExitStatus Dispatch(int argc, char** argv) {
  CLI::App app("Times CPU inference night after night, and says what got slower.", "nightbench");
  app.set_version_flag("--version", "nightbench " NIGHTBENCH_VERSION);
  app.require_subcommand(1);
  const std::vector<Subcommand> commands = Subcommands();
  std::vector<std::string> names;
  for (const Subcommand& command : commands) {
    Declare(app, command);
    names.push_back(command.name);
  }
  if (argc < 2) {
    std::cerr << app.help();
    return ExitStatus::kBadUsage;
  }
  const auto command = std::ranges::find(commands, argv[1], &Subcommand::name);
  if (command == commands.end() && argv[1][0] != '-') {
    throw UsageError(UnknownName("command", argv[1], names));
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? ExitStatus::kClean : ExitStatus::kBadUsage;
  }
  if (command == commands.end()) throw UsageError("the command must come first");
  return command->run(Given(*app.get_subcommand(command->name), *command));
}

}  // namespace
}  // namespace nightbench

int main(int argc, char** argv) {
  nightbench::LogToStderr();
  nightbench::CatchStopSignals();
  return nightbench::RunAndLogErrors([&] { return nightbench::Dispatch(argc, argv); });
}
