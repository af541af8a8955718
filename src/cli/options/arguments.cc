#include "cli/options/arguments.h"

#include <fmt/core.h>

#include <array>

#include "util/environment.h"
#include "util/result.h"
#include "util/text.h"

namespace ckptdb::cli {

std::optional<std::vector<std::string>> Arguments::list(std::string_view name) const {
  const auto found = given_.find(name);
  return found != given_.end() ? std::optional(found->second) : std::nullopt;
}

std::optional<std::string> Arguments::text(std::string_view name) const {
  const auto values = list(name);
  return values && !values->empty() ? std::optional(values->back()) : std::nullopt;
}

std::optional<bool> Arguments::setting(std::string_view flag) const {
  const auto value = text(flag);
  return value ? std::optional(*value == "true") : std::nullopt;
}

std::optional<std::int64_t> Arguments::integer(std::string_view name, std::int64_t least, std::int64_t most) const {
  const auto value = text(name);
  if (!value) return std::nullopt;
  const auto number = parse_digits(*value);
  if (number && *number >= least && *number <= most) return number;
  throw Fatal(
      fmt::format("--{} '{}': expected a whole number {}", name, *value,
                  most == INT64_MAX ? fmt::format("of {} or more", least) : fmt::format("from {} to {}", least, most)));
}

std::optional<std::int64_t> Arguments::duration(std::string_view name) const {
  constexpr std::string_view kUnits = "smhdw";
  constexpr std::array<std::int64_t, kUnits.size()> kSeconds = {1, 60, 3600, 86400, 604800};
  const auto value = text(name);
  if (!value) return std::nullopt;
  if (*value == "0") return 0;
  const std::size_t unit = value->empty() ? std::string_view::npos : kUnits.find(value->back());
  if (unit != std::string_view::npos) {
    if (const Amount seconds = times(parse_digits(value->substr(0, value->size() - 1)), kSeconds[unit])) return seconds;
  }
  throw Fatal(
      fmt::format("--{} '{}': expected a whole number and a unit, like 90s, 15m, 26h, 30d or 2w", name, *value));
}

std::string Arguments::index_file() const {
  const std::string from_environment = environment("CKPTDB_DB");
  std::string file = text("db").value_or(from_environment.empty() ? "ckptdb.sqlite" : from_environment);
  if (file.empty()) throw Fatal("--db needs the name of a file");
  return file;
}

output::Format Arguments::format() const {
  constexpr std::array kNames = {"table", "csv", "json", "jsonl"};
  const std::string name = text("format").value_or("table");
  for (std::size_t i = 0; i < kNames.size(); ++i) {
    if (name == kNames[i]) return static_cast<output::Format>(i);
  }
  throw Fatal(fmt::format("--format '{}': expected one of {}", name, joined(kNames, ", ")));
}

}  // namespace ckptdb::cli
