#pragma once

#include <cstdint>
#include <string_view>

// A command declares each option and operand as a constant of one of the types below. It lists the constants in its
// Command, and passes them to Arguments::get, which returns a value of the matching type.
namespace ckptdb::cli {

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

// If it is given more than once, the last value wins.
struct TextOption {
  std::string_view name;
  std::string_view value_name;
  std::string_view help;
  char letter = 0;
  std::string_view choices{};

  constexpr operator Option() const { return {name, value_name, help, letter, false, "", choices}; }
};

// It may be given more than once, and every value counts.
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

// It takes several values, and at least one if it is required.
struct ListOperand {
  std::string_view name;
  std::string_view help;
  std::string_view config_key{};
  bool is_required = true;

  constexpr operator Operand() const { return {name, help, is_required, true, "", config_key}; }
};

// Every command takes these two.
constexpr TextOption kDbOption{"db", "FILE", "The index (default: $CKPTDB_DB, else ckptdb.sqlite)"};
constexpr TextOption kConfigOption{"config", "FILE", "Read options from a TOML file; the command line overrides it"};

// Every command that prints rows lists this one.
constexpr TextOption kFormatOption{.name = "format",
                                   .value_name = "FORMAT",
                                   .help = "table (default), csv, json or jsonl",
                                   .choices = "table csv json jsonl"};

}  // namespace ckptdb::cli
