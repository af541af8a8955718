#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>
#include <sstream>

#include "decode/config/config.h"
#include "util/text.h"

namespace ckptdb::config {
namespace {

// The place of the last quote of the string that starts at `at`.
std::size_t end_of_string(std::string_view text, std::size_t at) {
  const char quote = text[at];
  const std::string mark(text.substr(at).starts_with(std::string(3, quote)) ? 3 : 1, quote);
  for (at += mark.size(); at < text.size() && !text.substr(at).starts_with(mark); ++at) {
    if (text[at] == '\\' && quote == '"') ++at;
  }
  // A string of several lines may end in more quotes than it needs.
  return mark.size() == 1 ? at : std::min(text.find_first_not_of(quote, at), text.size()) - 1;
}

// Each dot in a key opens a table, and toml++ recurses through them with no limit of its own.
bool may_nest_too_deep(std::string_view text) {
  constexpr std::size_t kMostDots = 500;
  std::size_t dots = 0;     // On this line, outside strings and comments.
  std::size_t in_part = 0;  // A number has one dot between two commas, and opens no table.
  for (std::size_t at = 0; at < text.size() && dots <= kMostDots; ++at) {
    const char c = text[at];
    if (c == '"' || c == '\'') at = end_of_string(text, at);
    if (c == '#') at = std::min(text.find('\n', at), text.size()) - 1;
    if (c == '\n') dots = 0;
    if (c == '\n' || c == ',') in_part = 0;
    if (c == '.' && ++in_part > 1) ++dots;
  }
  return dots > kMostDots;
}

// toml++ quotes what it expected, and also what it saw, which may be part of a secret.
std::string_view without_quoted_input(std::string_view description) {
  description = description.substr(0, description.find(", saw"));
  if (!contains(description, ": expected ")) description = description.substr(0, description.find('\''));
  return description.substr(0, description.find_last_not_of(": ") + 1);
}

std::string node_to_json(const toml::node& node) {
  std::string content;
  if (const toml::table* table = node.as_table()) {
    for (const auto& [key, value] : *table) append_listed(content, json_string(key.str()) + ':' + node_to_json(value));
    return '{' + content + '}';
  }
  if (const toml::array* array = node.as_array()) {
    for (const toml::node& element : *array) append_listed(content, node_to_json(element));
    return '[' + content + ']';
  }
  if (const auto* text = node.as_string()) return json_string(text->get());
  if (const auto* integer = node.as_integer()) return std::to_string(integer->get());
  if (const auto* real = node.as_floating_point()) return json_real(real->get());
  if (const auto* truth = node.as_boolean()) return truth->get() ? "true" : "false";
  std::ostringstream date;
  date << toml::node_view<const toml::node>(node);
  return json_string(date.str());
}

}  // namespace

Result<std::string> toml_to_json(std::string_view text) {
  if (may_nest_too_deep(text)) {
    return fail(Cause::limit, "A line of the TOML has over 500 dots, so its keys may be nested too deep");
  }
  try {
    return node_to_json(toml::parse(text));
  } catch (const toml::parse_error& error) {
    return fail(Cause::corrupt, fmt::format("The TOML is not valid at line {}: {}", error.source().begin.line,
                                            without_quoted_input(error.description())));
  }
}

}  // namespace ckptdb::config
