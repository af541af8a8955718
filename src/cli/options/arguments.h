#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/options/option.h"
#include "cli/output/rows.h"
#include "util/result.h"

namespace ckptdb::cli {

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

  // Returns an option's values as they were typed.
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

}  // namespace ckptdb::cli
