#include "cli/options/config.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>
#include <array>

#include "util/descriptor.h"
#include "util/limits.h"
#include "util/result.h"
#include "util/text.h"

namespace ckptdb::cli {
namespace {

// Returns the keys that a config file may set for a command.
std::vector<Option> options_of(const Command& command) {
  std::vector<Option> options = command.options;
  options.push_back(kDbOption);
  for (const Operand& operand : command.operands) {
    if (!operand.config_key.empty())
      options.push_back({operand.config_key, operand.name, operand.help, 0, operand.repeats});
  }
  return options;
}

std::string_view argument_name(const Command& command, std::string_view key) {
  for (const Operand& operand : command.operands) {
    if (operand.config_key == key) return operand.name;
  }
  return key;
}

class KeyReader {
 public:
  explicit KeyReader(const std::string& file) : file_(file) {}

  [[nodiscard]] toml::table parse(const std::string& text) const {
    try {
      return toml::parse(text);
    } catch (const toml::parse_error& error) {
      throw Fatal(fmt::format("{}:{}: not valid TOML: {}", file_, error.source().begin.line, error.description()));
    }
  }

  [[noreturn]] void reject(const toml::node& node, std::string_view why) const {
    throw Fatal(fmt::format("{}:{}: {}", file_, node.source().begin.line, why));
  }

  // Returns the key as an option spells it. It must name one of `allowed`.
  [[nodiscard]] std::string checked(std::string_view written, const toml::node& node,
                                    const std::vector<Option>& allowed) const {
    std::string key(written);
    std::ranges::replace(key, '_', '-');
    if (!key.empty() && option_for(key, allowed) != nullptr) return key;
    std::vector<std::string> names;
    names.reserve(allowed.size());
    for (const Option& option : allowed) names.emplace_back(option.name);
    reject(node, fmt::format("there is no option '{}' here.{}", written, did_you_mean(lowercase(key), names)));
  }

  static const Option* option_for(std::string_view key, const std::vector<Option>& options) {
    const auto found =
        std::ranges::find_if(options, [&](const Option& one) { return one.name == key || one.opposite == key; });
    return found != options.end() ? &*found : nullptr;
  }

  [[nodiscard]] std::vector<std::string> values_of(const toml::node& node, const Option& option,
                                                   std::string_view key) const {
    if (option.value_name.empty()) {
      if (!node.is_boolean()) reject(node, fmt::format("{} must be true or false", key));
      return {node.value_or(false) == (key == option.name) ? "true" : "false"};
    }
    std::vector<std::string> values;
    if (node.is_table() && contains(option.value_name, "=")) {
      for (const auto& [name, member] : *node.as_table())
        values.push_back(fmt::format("{}={}", name.str(), text_of(member, name.str())));
      return values;
    }
    if (!node.is_array() || !option.repeats) return {text_of(node, key)};
    for (const toml::node& element : *node.as_array()) values.push_back(text_of(element, key));
    return values;
  }

 private:
  [[nodiscard]] std::string text_of(const toml::node& node, std::string_view key) const {
    if (node.is_integer()) return std::to_string(node.value_or(std::int64_t{0}));
    if (!node.is_string()) reject(node, fmt::format("{} must be a string or a whole number", key));
    return node.as_string()->get();
  }

  const std::string& file_;
};

class ConfigReader {
 public:
  ConfigReader(const KeyReader& keys, Commands commands, const Command& command, Arguments& arguments)
      : keys_(keys), commands_(commands), command_(command), arguments_(arguments) {}

  void read(const toml::table& top) {
    for (const auto& [key, node] : top) {
      if (const toml::table* table = node.as_table()) read_section(key.str(), *table);
    }
    std::vector<Option> of_any_command;
    for (const Command& command : commands_) {
      for (const Option& option : options_of(command)) of_any_command.push_back(option);
    }
    for (const auto& [key, node] : top) {
      if (!node.is_table()) apply(keys_.checked(key.str(), node, of_any_command), node);
    }
  }

 private:
  void read_section(std::string_view name, const toml::table& table) {
    const auto named = std::ranges::find(commands_, name, &Command::name);
    if (named == commands_.end()) keys_.reject(table, fmt::format("there is no command '{}'", name));
    for (const auto& [written, node] : table) {
      const std::string key = keys_.checked(written.str(), node, options_of(*named));
      if (named->name == command_.name) apply(key, node);
    }
  }

  void apply(const std::string& key, const toml::node& node) {
    const std::vector<Option> ours = options_of(command_);
    const Option* option = KeyReader::option_for(key, ours);
    if (option == nullptr) return;
    const std::string_view name = argument_name(command_, option->name);
    std::vector<std::string> values = keys_.values_of(node, *option, key);
    if (!arguments_.has(name)) arguments_.set(name, std::move(values));
  }

  const KeyReader& keys_;
  Commands commands_;
  const Command& command_;
  Arguments& arguments_;
};

}  // namespace

std::string read_text_file(const std::string& file, std::size_t most_mib) {
  const Descriptor handle(file == "-" ? ::dup(STDIN_FILENO) : ::open(file.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  std::array<char, 65536> block{};
  for (ssize_t length = 1; length > 0; text.append(block.data(), length)) {
    length = handle ? ::read(handle.get(), block.data(), block.size()) : -1;
    if (length < 0) throw Fatal(fmt::format("cannot read {}: {}", file, errno_text()));
    if (text.size() > most_mib * limits::kMiB)
      throw Fatal(fmt::format("{} is over {} MiB. Is it the right file?", file, most_mib));
  }
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  if (text.find('\0') != std::string::npos) throw Fatal(fmt::format("{} is not text. Save it as UTF-8", file));
  return text;
}

void apply_config(const std::string& file, Commands commands, const Command& command, Arguments& arguments) {
  const KeyReader keys(file);
  ConfigReader(keys, commands, command, arguments).read(keys.parse(read_text_file(file)));
}

std::vector<OptionTable> read_option_tables(const std::string& file, const std::string& text, std::string_view name,
                                            const std::vector<Option>& options,
                                            const std::function<void(const Arguments&)>& check) {
  const KeyReader keys(file);
  const toml::table top = keys.parse(text);
  for (const auto& [key, node] : top) {
    if (key.str() != name || !node.is_array_of_tables())
      keys.reject(node, fmt::format("expected the line [[{0}]] before each {0}, and found '{1}'", name, key.str()));
  }
  if (top.empty()) throw Fatal(fmt::format("{} has no [[{}]]", file, name));
  std::vector<OptionTable> tables;
  for (const toml::node& table : *top[name].as_array()) {
    Arguments& arguments = tables.emplace_back(OptionTable{{options, {}}, table.source().begin.line}).arguments;
    for (const auto& [written, node] : *table.as_table()) {
      const std::string key = keys.checked(written.str(), node, options);
      if (arguments.has(key)) keys.reject(node, fmt::format("{} is given twice", key));
      arguments.set(key, keys.values_of(node, *KeyReader::option_for(key, options), key));
      try {
        check(arguments);
      } catch (const Fatal& error) {
        const std::string_view why = error.what();
        keys.reject(node, why.substr(why.starts_with("--") ? 2 : 0));
      }
    }
  }
  return tables;
}

}  // namespace ckptdb::cli
