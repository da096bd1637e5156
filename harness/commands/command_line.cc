#include "harness/commands/command_line.h"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <iostream>

#include "harness/base/text.h"
#include "harness/commands/subcommand.h"

namespace nightbench {
namespace {

// CLI11 would break a long example into lines, which could not be pasted.
std::shared_ptr<CLI::Formatter> HelpFormatter() {
  auto formatter = std::make_shared<CLI::Formatter>();
  formatter->enable_footer_formatting(false);
  return formatter;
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

void RefuseUnknownOption(const CLI::App& parser) {
  std::vector<std::string> known;
  for (const CLI::Option* option : parser.get_options()) {
    for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
  }
  for (const std::string& word : parser.remaining()) {
    if (!word.starts_with("--") || word == "--") continue;
    throw UsageError(UnknownName("option", word.substr(0, word.find('=')), known));
  }
}

// CLI11 calls a positional argument by its other spelling, if it has one.
std::string WithPlainNames(std::string message, const Subcommand& command) {
  for (const Option& option : command.options) {
    if (option.name.starts_with('-') || option.aliases.empty()) continue;
    message = Replace(message, option.aliases + " ", option.name + " ");
  }
  return message;
}

std::function<ExitStatus()> Printing(std::ostream& stream, std::string text, ExitStatus status) {
  return [&stream, text = std::move(text), status] {
    stream << text;
    return status;
  };
}

}  // namespace

std::function<ExitStatus()> ParseCommandLine(std::vector<std::string> words) {
  CLI::App app("Times CPU inference night after night, and says what got slower.", "nightbench");
  app.formatter(HelpFormatter());
  app.set_version_flag("--version", "nightbench " NIGHTBENCH_VERSION);
  app.footer(
      "Start with `nightbench init`. `nightbench help COMMAND` gives options and an example.");
  app.require_subcommand(1);
  const std::vector<Subcommand> commands = Subcommands();
  std::vector<std::string> names;
  for (const Subcommand& command : commands) {
    Declare(app, command);
    names.push_back(command.name);
  }
  if (words.empty()) return Printing(std::cerr, app.help(), ExitStatus::kBadUsage);
  if (words.front() == "help") {
    words.erase(words.begin());
    words.emplace_back("--help");
  }

  const auto command = std::ranges::find(commands, words.front(), &Subcommand::name);
  const bool known = command != commands.end();
  if (!known && !words.front().starts_with('-')) {
    throw UsageError(UnknownName("command", words.front(), names));
  }
  try {
    app.parse(std::vector(words.rbegin(), words.rend()));
  } catch (const CLI::CallForHelp&) {
    return Printing(std::cout, app.help(), ExitStatus::kClean);
  } catch (const CLI::CallForVersion& version) {
    return Printing(std::cout, fmt::format("{}\n", version.what()), ExitStatus::kClean);
  } catch (const CLI::ParseError& error) {
    if (!known) {
      RefuseUnknownOption(app);
      throw UsageError("name a command first; `nightbench help` lists them");
    }
    RefuseUnknownOption(*app.get_subcommand(command->name));
    throw UsageError(fmt::format("{}\nExample: nightbench {}",
                                 WithPlainNames(error.what(), *command), command->example));
  }
  if (!known) throw UsageError("the command must come first");
  return [run = command->run, arguments = Given(*app.get_subcommand(command->name), *command)] {
    return run(arguments);
  };
}

}  // namespace nightbench
