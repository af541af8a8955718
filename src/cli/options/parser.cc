#include "cli/options/parser.h"

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include <algorithm>

#include "cli/options/config.h"
#include "cli/options/help.h"
#include "db/connection/schema.h"
#include "util/text.h"

namespace ckptdb::cli {
namespace {

// CLI11 would split `[a,b]` in two, and globs and paths have brackets. Appending this byte prevents that.
constexpr char kEndMarker = '\1';

std::vector<std::string> results_of(const CLI::Option& option) {
  std::vector<std::string> values = option.results();
  for (std::string& value : values) {
    if (value.ends_with(kEndMarker)) value.pop_back();
  }
  return values;
}

void declare(CLI::App& app, const Option& option) {
  std::string names = fmt::format("--{}", option.name);
  if (option.letter != 0) names += fmt::format(",-{}", option.letter);
  if (!option.opposite.empty()) names += fmt::format(",!--{}", option.opposite);
  CLI::Option* declared =
      option.value_name.empty() ? app.add_flag(names) : app.add_option(names)->expected(1)->allow_extra_args(false);
  declared->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

Arguments parse_arguments(const Command& command, std::vector<std::string> words) {
  CLI::App app;
  app.set_help_flag();
  const std::vector<Option> options = command.all_options();
  for (const Option& option : options) declare(app, option);
  for (const Operand& operand : command.operands) {
    CLI::Option* declared = app.add_option(std::string(operand.name));
    if (operand.repeats) declared->expected(1, -1)->allow_extra_args()->take_all();
  }

  for (std::string& word : words) {
    if (word.ends_with(']') || word.ends_with(kEndMarker) || word.empty() ||
        (word.starts_with("--") && word.ends_with('='))) {
      word += kEndMarker;
    }
  }
  std::reverse(words.begin(), words.end());
  app.parse(words);

  Arguments arguments(options, command.operands);
  for (const Option& option : options) {
    const CLI::Option* parsed = app.get_option(fmt::format("--{}", option.name));
    if (parsed->count() == 0) continue;
    std::vector<std::string> values = results_of(*parsed);
    const auto is_truth = [](const std::string& value) { return is_one_of(value, {"true", "false"}); };
    if (option.value_name.empty() && !std::ranges::all_of(values, is_truth)) {
      throw CLI::ValidationError(fmt::format("--{} takes true, false or no value", option.name));
    }
    arguments.set(option.name, std::move(values));
  }
  for (const Operand& operand : command.operands) {
    const CLI::Option* parsed = app.get_option(std::string(operand.name));
    if (parsed->count() > 0) arguments.set(operand.name, results_of(*parsed));
  }
  return arguments;
}

// Takes the command's name out of `words`. Only --db and --config may come before it.
const Command* take_command(Commands commands, std::vector<std::string>& words) {
  auto word = words.begin();
  while (word != words.end() && word->starts_with('-')) {
    word += is_one_of(*word, {"--db", "--config"}) && word + 1 != words.end() ? 2 : 1;
  }
  if (word == words.end()) return nullptr;
  if (*word == "help") {
    words.erase(word);
    words.emplace_back("--help");
    return take_command(commands, words);
  }
  std::vector<std::string> names;
  for (const Command& command : commands) {
    names.emplace_back(command.name);
    if (command.name != *word) continue;
    words.erase(word);
    return &command;
  }
  throw Fatal(fmt::format("there is no command '{}'.{} See `{} --help`", *word, did_you_mean(*word, names),
                          commands.front().program));
}

std::string usage_error(const CLI::ParseError& error, const Command& command, const std::vector<std::string>& words) {
  std::vector<std::string> names;
  for (const Option& option : command.all_options()) {
    names.push_back(fmt::format("--{}", option.name));
    if (!option.opposite.empty()) names.push_back(fmt::format("--{}", option.opposite));
  }
  for (const std::string& word : words) {
    const std::string name = word.substr(0, word.find('='));
    if (name.size() > 2 && name.starts_with("--") && std::count(names.begin(), names.end(), name) == 0) {
      return fmt::format("there is no option {}.{}", name, did_you_mean(name, names));
    }
  }
  std::string message = error.what();
  std::erase(message, kEndMarker);
  return message + '.';
}

}  // namespace

std::optional<Invocation> parse_command_line(Commands commands, std::vector<std::string> words) {
  const Command* command = take_command(commands, words);
  const auto options_end = std::find(words.begin(), words.end(), "--");
  const auto asks = [&](std::string_view flag) { return std::find(words.begin(), options_end, flag) != options_end; };
  if (asks("--version")) {
    print(fmt::format("{} {} (schema version {})\n", commands.front().program, CKPTDB_VERSION, db::schema_version()));
    return std::nullopt;
  }
  if (asks("--help") || asks("-h")) {
    print(command != nullptr ? help_for(*command) : overview(commands));
    return std::nullopt;
  }
  if (command == nullptr) throw Fatal("name a command.\n\n" + overview(commands));

  const std::string see_help = fmt::format("See `{} {} --help`", command->program, command->name);
  Invocation invocation = [&] {
    try {
      return Invocation{command, parse_arguments(*command, words)};
    } catch (const CLI::ParseError& error) {
      throw Fatal(fmt::format("{} {}", usage_error(error, *command, words), see_help));
    }
  }();
  if (const auto file = command->takes_config() ? invocation.arguments.get(kConfigOption) : std::nullopt) {
    apply_config(*file, commands, *command, invocation.arguments);
  }
  for (const Operand& operand : command->operands) {
    if (operand.is_required && !invocation.arguments.has(operand.name)) {
      throw Fatal(fmt::format("{} is missing. {}", operand.name, see_help));
    }
  }
  return invocation;
}

}  // namespace ckptdb::cli
