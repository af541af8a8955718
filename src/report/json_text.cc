#include "report/json_text.h"

#include <fmt/format.h>

#include <cmath>

#include "util/text.h"
#include "util/utf8.h"

namespace ckptdb::report {

std::string json_of(const db::Value& value) {
  if (const auto* integer = std::get_if<std::int64_t>(&value)) return std::to_string(*integer);
  if (const auto* real = std::get_if<double>(&value)) return std::isfinite(*real) ? fmt::format("{}", *real) : "null";
  const auto* text = std::get_if<std::string>(&value);
  if (text == nullptr) return "null";
  std::string quoted;
  append_json_string(quoted, valid_utf8(*text));
  return quoted;
}

std::string json_table(db::Statement& statement) {
  const int columns = statement.column_count();
  std::string json = R"({"columns":[)";
  for (int column = 0; column < columns; ++column) {
    if (column > 0) json += ',';
    append_json_string(json, statement.column_name(column));
  }
  json += R"(],"rows":[)";
  while (statement.step()) {
    if (json.back() == ']') json += ',';
    for (int column = 0; column < columns; ++column) {
      json += column == 0 ? '[' : ',';
      json += json_of(statement.value(column));
    }
    json += ']';
  }
  return json + "]}";
}

std::string json_list(const std::vector<std::string>& items) { return "[" + joined(items, ",") + "]"; }

JsonObject& JsonObject::add(std::string_view name, std::string_view json) {
  if (!members_.empty()) members_ += ',';
  append_json_string(members_, name);
  members_ += ':';
  members_ += json;
  return *this;
}

}  // namespace ckptdb::report
