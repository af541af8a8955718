#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "decode/json/json.h"
#include "decode/logs/log.h"
#include "decode/logs/rows.h"
#include "decode/logs/state.h"
#include "decode/logs/text_log.h"
#include "util/text.h"

namespace ckptdb::logs {
namespace {

constexpr std::int64_t kLargestWholeLog = 64 * limits::kMiB;

class Records {
 public:
  explicit Records(Sink& sink) : rows_(sink) {}

  [[nodiscard]] bool found_steps() const { return rows_.found_steps(); }

  // A record with no step, such as a run's summary, is left out. Returns false if its step is not a whole number.
  bool add(json::Value record, bool is_whole_file = false) {
    row_.clear();
    for (const json::Member& member : record.members()) rows_.append_cells(member.name, member.value, row_);
    // A lone record that has only an epoch is a file of final results.
    const Cell* step = is_whole_file ? rows_.step_cell(row_) : nullptr;
    return (step != nullptr && step->role.kind == Role::epoch) || rows_.add(row_);
  }

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(rows_);
  }

 private:
  Rows rows_;
  std::vector<Cell> row_;
};

constexpr auto is_line_break = [](char c) { return c == '\n' || c == '\r'; };

// The line at `offset` with its line break, which the last one may lack.
Result<std::string_view> line_at(Window& window, std::int64_t offset, std::int64_t size) {
  for (std::int64_t wanted = 1;;) {
    const std::string_view held = CKPTDB_TRY(window.at(offset, wanted));
    const std::size_t end = std::ranges::find_if(held, is_line_break) - held.begin();
    if (end < held.size()) return held.substr(0, end + (held.substr(end).starts_with("\r\n") ? 2 : 1));
    if (offset + std::ssize(held) == size || std::ssize(held) > kLongestLine) return held;
    wanted = 2 * std::ssize(held);
  }
}

// Says what is wrong with the line, if anything is.
std::string_view read_line(std::string_view line, bool is_first, bool is_last, Records& records) {
  const std::string_view text = trimmed(line);
  if (text.empty()) return {};
  if (std::ssize(line) > kLongestLine) return "is over the limit of 1 MiB";
  // Some jobs print their records among other text.
  if (!text.starts_with('{') && !text.ends_with('}')) return {};
  const Result<json::Document> record = json::Document::parse(text);
  if (!record) return is_last && !is_line_break(line.back()) ? "" : "is not valid JSON";
  return records.add(record->root(), is_first && is_last) ? "" : "has a step that is not a whole number";
}

// Whether the text starts a JSON list of objects, and names a step. Printed output may start with `[` too.
bool starts_list_of_records(std::string_view head) {
  head = trimmed(head);
  return head.starts_with('[') && trimmed(head.substr(1)).starts_with('{') &&
         std::ranges::any_of(split(head, '"'), [](std::string_view part) { return role_of(part).step_rank > 0; });
}

// Reads a file that is a list of records, or that has one in the member `log_history`.
Result<Found> read_whole(const Input& input, Sink& sink) {
  if (input.size > kLargestWholeLog) return fail(Cause::limit, "The file is over the limit of 64 MiB, and is left out");
  const Buffer text = CKPTDB_TRY(input.read(0, input.size));
  const json::Document document = CKPTDB_TRY(json::Document::parse(text));
  const json::Value root = document.root();
  const json::Value list = root.type() == json::Type::array ? root : root["log_history"];
  Records records(sink);
  for (const json::Value record : list.elements()) records.add(record);
  return records.found_steps() ? Found::log : Found::no_log;
}

}  // namespace

Result<Found> read_json_lines(const Input& input, Sink& sink) {
  Window window(input);
  Records records(sink);
  std::optional<Error> first_fault;
  std::int64_t at = CKPTDB_TRY(start_of_text(window));
  if (starts_list_of_records(CKPTDB_TRY(window.at(at, kLogHeadBytes - at)).substr(0, kLogHeadBytes))) {
    return read_whole(input, sink);
  }
  std::int64_t number = 1;
  resume(sink, at, number, records, first_fault);
  for (; at < input.size && (at < kLogHeadBytes || records.found_steps()); ++number) {
    const std::string_view line = CKPTDB_TRY(line_at(window, at, input.size));
    // The last line may be unfinished, so a later reading starts with it.
    if (at + std::ssize(line) == input.size) pause(sink, at, number, records, first_fault);
    at += std::ssize(line);
    const std::string_view fault = read_line(line, number == 1, at == input.size, records);
    if (fault.empty() || first_fault) continue;
    first_fault = {Cause::corrupt, fmt::format("Line {} {}. Such lines are left out", number, fault)};
  }
  if (!records.found_steps()) return Found::no_log;
  if (first_fault) return fail(*first_fault);
  return Found::log;
}

Result<Found> read_trainer_state(const Input& input, Sink& sink) { return read_whole(input, sink); }

}  // namespace ckptdb::logs
