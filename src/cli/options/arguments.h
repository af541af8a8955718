#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/output/rows.h"
#include "util/result.h"

namespace ckptdb::cli {

// Declares commands and holds their arguments. Each option and operand is a constant of one of the types below. A
// command lists the constants in its Command, and passes them to Arguments::get, which returns the matching type.

// An option of any type, as the parser, the help and the completions see it.
struct Option {
  std::string_view name;        // `jobs` stands for `--jobs`, and for the key `jobs` in a config file.
  std::string_view value_name;  // The help shows this after the name, as in `--jobs N`. It is empty for a flag.
  std::string_view help;
  char letter = 0;
  bool repeats = false;
  std::string_view opposite{};  // The name of a flag that turns this one off.
  std::string_view choices{};   // The values that a shell should offer, separated by spaces.
};

struct Flag {
  std::string_view name;
  std::string_view help;
  char letter = 0;
  std::string_view opposite{};

  constexpr operator Option() const { return {name, "", help, letter, false, opposite}; }
};

// If the option is given more than once, the last value wins.
struct TextOption {
  std::string_view name;
  std::string_view value_name;
  std::string_view help;
  char letter = 0;
  std::string_view choices{};

  constexpr operator Option() const { return {name, value_name, help, letter, false, "", choices}; }
};

// The option may be given more than once, and every value counts.
struct ListOption {
  std::string_view name;
  std::string_view value_name;
  std::string_view help;

  constexpr operator Option() const { return {name, value_name, help, 0, true}; }
};

struct NumberOption {
  std::string_view name;
  std::string_view value_name;
  std::string_view help;
  std::int64_t min = 1;
  std::int64_t max = INT64_MAX;
  char letter = 0;

  constexpr operator Option() const { return {name, value_name, help, letter}; }
};

// A length of time, such as `90s`, `15m`, `26h`, `30d` or `2w`.
struct AgeOption {
  std::string_view name;
  std::string_view help;

  constexpr operator Option() const { return {name, "AGE", help}; }
};

// A positional argument of any type.
struct Operand {
  std::string_view name;  // In capitals, like `ROOT`.
  std::string_view help;
  bool is_required = true;
  bool repeats = false;
  std::string_view choices{};
  std::string_view config_key{};  // If this is set, a config file may give the operand under this key.
};

struct RequiredOperand {
  std::string_view name;
  std::string_view help;
  std::string_view choices{};

  constexpr operator Operand() const { return {name, help, true, false, choices}; }
};

struct OptionalOperand {
  std::string_view name;
  std::string_view help;

  constexpr operator Operand() const { return {name, help, false}; }
};

// Takes several values, and at least one if it is required.
struct ListOperand {
  std::string_view name;
  std::string_view help;
  std::string_view config_key{};
  bool is_required = true;

  constexpr operator Operand() const { return {name, help, is_required, true, "", config_key}; }
};

// Every command of `ckptdb` takes these two.
constexpr TextOption kDbOption{"db", "FILE", "The index (default: $CKPTDB_DB, else ckptdb.sqlite)"};
constexpr TextOption kConfigOption{"config", "FILE", "Read options from a TOML file; the command line overrides it"};

constexpr TextOption kFormatOption{.name = "format",
                                   .value_name = "FORMAT",
                                   .help = "table (default), csv, json or jsonl",
                                   .choices = "table csv json jsonl"};

// Throws Fatal, with the option's name, unless `value` is a whole number in the range.
std::int64_t whole_number(std::string_view option, const std::string& value, std::int64_t min,
                          std::int64_t max = INT64_MAX);

// The values that the user gave to one command. Reading a bad value throws Fatal, with the option's name. Reading an
// option that the command does not list is a bug, and throws std::logic_error.
class Arguments {
 public:
  using Values = std::vector<std::string>;

  Arguments(const std::vector<Option>& options, const std::vector<Operand>& operands);

  [[nodiscard]] bool get(const Flag& flag) const { return if_given(flag).value_or(false); }
  [[nodiscard]] std::optional<std::string> get(const TextOption& option) const { return last_value(option.name); }
  [[nodiscard]] Values get(const ListOption& option) const { return values(option); }
  [[nodiscard]] std::optional<std::int64_t> get(const NumberOption& option) const;
  [[nodiscard]] std::optional<std::int64_t> get(const AgeOption& option) const;  // In seconds.
  [[nodiscard]] std::string get(const RequiredOperand& operand) const { return last_value(operand.name).value_or(""); }
  [[nodiscard]] std::optional<std::string> get(const OptionalOperand& operand) const {
    return last_value(operand.name);
  }
  [[nodiscard]] Values get(const ListOperand& operand) const { return find(operand.name).value_or(Values()); }

  // These tell an option that was left out from one that was turned off or emptied.
  [[nodiscard]] std::optional<bool> if_given(const Flag& flag) const;
  [[nodiscard]] std::optional<Values> if_given(const ListOption& option) const { return find(option.name); }

  [[nodiscard]] Values values(const Option& option) const { return find(option.name).value_or(Values()); }

  [[nodiscard]] std::string index_file() const;
  [[nodiscard]] RowFormat format() const;

  // The parser and the config reader fill the values in with these. A flag's value is `true` or `false`.
  [[nodiscard]] bool has(std::string_view name) const { return find(name).has_value(); }
  void set(std::string_view name, Values given) { values_.at(std::string(name)) = std::move(given); }

 private:
  [[nodiscard]] const std::optional<Values>& find(std::string_view name) const;
  [[nodiscard]] std::optional<std::string> last_value(std::string_view name) const;

  std::map<std::string, std::optional<Values>, std::less<>> values_;
};

constexpr std::string_view kMainProgram = "ckptdb";

// The parser, --help, the man page and the completions are all made from this description of a command.
struct Command {
  std::string_view name;
  std::string_view summary;
  std::vector<Operand> operands;
  std::vector<Option> options;        // --db and --config are added to these.
  std::string_view examples;          // Each line is one example.
  ExitCode (*run)(const Arguments&);  // Throws Fatal.
  std::string_view program = kMainProgram;

  // A key such as `older-than` that was meant for `reclaim` must never reach `ckptdb-prune purge`.
  [[nodiscard]] bool takes_config() const { return program == kMainProgram; }

  [[nodiscard]] std::vector<Option> all_options() const {
    std::vector<Option> all = options;
    all.push_back(kDbOption);
    if (takes_config()) all.push_back(kConfigOption);
    return all;
  }
};

using Commands = std::span<const Command>;

}  // namespace ckptdb::cli
