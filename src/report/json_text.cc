#include "report/json_text.h"

#include <fmt/format.h>
#include <isa-l/igzip_lib.h>

#include <algorithm>
#include <cmath>
#include <memory>

#include "util/base64.h"
#include "util/result.h"
#include "util/text.h"
#include "util/utf8.h"

namespace ckptdb::report {
namespace {

constexpr std::size_t kGroupBytes = 256U << 10U;  // Before compression.

std::vector<std::uint8_t> gzipped(std::string_view text) {
  std::vector<std::uint8_t> scratch(ISAL_DEF_LVL2_DEFAULT);
  std::vector<std::uint8_t> bytes(text.size() + text.size() / 8 + 1024);  // More than stored blocks would take.
  const auto stream = std::make_unique<isal_zstream>();
  isal_deflate_stateless_init(stream.get());
  stream->level = 2;
  stream->level_buf = scratch.data();
  stream->level_buf_size = scratch.size();
  stream->gzip_flag = IGZIP_GZIP;
  stream->end_of_stream = 1;
  stream->next_in = reinterpret_cast<std::uint8_t*>(const_cast<char*>(text.data()));  // ISA-L only reads it.
  stream->avail_in = text.size();
  stream->next_out = bytes.data();
  stream->avail_out = bytes.size();
  if (bytes.size() > UINT32_MAX || isal_deflate_stateless(stream.get()) != COMP_OK) {
    throw Fatal("cannot compress the report's data");
  }
  bytes.resize(stream->total_out);
  return bytes;
}

}  // namespace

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

std::string packed(std::string_view json) {
  const std::vector<std::uint8_t> bytes = gzipped(json);
  return encode_base64({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

std::size_t PackedList::grow(std::size_t most_bytes, std::int64_t count,
                             const std::function<std::string(std::int64_t)>& entry) {
  std::size_t taken = 0;
  // A group that does not fit is tried again at half its size.
  for (std::size_t group_bytes = kGroupBytes; count_ < count;) {
    std::string text;
    std::int64_t size = 0;
    for (; count_ + size < count && (size == 0 || text.size() < group_bytes); ++size) {
      if (size == std::ssize(waiting_)) waiting_.push_back(entry(count_ + size));
      (text += size == 0 ? '[' : ',') += waiting_[size];
    }
    std::string group = fmt::format(R"({{"count":{},"data":"{}"}})", size, packed(text + ']'));
    if (taken + group.size() >= most_bytes) {
      if (size == 1) break;
      group_bytes = std::min(group_bytes, text.size()) / 2;
      continue;
    }
    taken += group.size() + 1;
    groups_.push_back(std::move(group));
    waiting_.erase(waiting_.begin(), waiting_.begin() + size);
    count_ += size;
  }
  return taken;
}

}  // namespace ckptdb::report
