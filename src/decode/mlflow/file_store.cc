#include <fmt/format.h>

#include "decode/config/config.h"
#include "decode/json/canonical.h"
#include "decode/json/json.h"
#include "decode/logs/text_log.h"
#include "decode/mlflow/mlflow.h"
#include "util/limits.h"
#include "util/text.h"

namespace ckptdb::mlflow {

model::Ending ending_of(std::string_view status) {
  if (is_one_of(status, {"3", "FINISHED"})) return model::Ending::finished;
  return is_one_of(status, {"4", "5", "FAILED", "KILLED"}) ? model::Ending::failed : model::Ending::unrecorded;
}

Result<logs::Found> read_meta(std::string_view meta, model::LogHead& head) {
  const std::string text = CKPTDB_TRY(config::yaml_to_json(meta));
  const json::Document document = CKPTDB_TRY(json::Document::parse(text));
  const json::Value root = document.root();
  head.run_id = root.string_at("run_id").value_or(root.string_at("run_uuid").value_or(""));
  head.run_name = root.string_at("run_name").value_or("");
  head.ending = ending_of(json::to_canonical(root["status"]));
  for (const char* key : {"start_time", "end_time"}) head.note_time(logs::as_time_ms(root[key].number().value_or(0)));
  return root.string_at("lifecycle_stage") == "deleted" ? logs::Found::no_log : logs::Found::log;
}

Result<> read_metric(const logs::Input& input, std::string_view name, logs::Sink& sink) {
  logs::Window window(input);
  std::int64_t line = 0;
  std::optional<Error> first_fault;
  logs::RowSplitter splitter(' ', [&](const logs::Cells& row) {
    ++line;
    const auto number = [&](std::size_t at) { return at < row.size() ? logs::parse_real(row[at]) : std::nullopt; };
    const Amount step = row.size() == 2 ? 0 : logs::as_step(number(2).value_or(0.5));
    if (step && number(0) && number(1)) {
      sink.head.note_time(logs::as_time_ms(*number(0)));
      sink.on_scalar(name, {*step, *number(1), logs::as_time_ms(*number(0))}, model::Axis::unstated);
    } else if (!first_fault) {
      first_fault = {Cause::corrupt, fmt::format("Line {} is not a time, a value and a step, and is left out", line)};
    }
  });
  // MLflow ends every line, so an unfinished one is still being written.
  for (std::int64_t at = 0; at < input.size;) {
    const std::string_view text = CKPTDB_TRY(window.at(at, 1));
    if (!splitter.add(text)) return fail(Cause::limit, "A line is over the limit of 1 MiB, so the rest is left out");
    at += std::ssize(text);
  }
  if (first_fault) return fail(*first_fault);
  return {};
}

void add_parameter(std::string_view name, std::string_view text, logs::Sink& sink) {
  if (sink.settings.size() + name.size() + text.size() > limits::kDocumentBytes) return;
  if (sink.settings.empty()) {
    sink.settings = "{";
  } else {
    sink.settings.back() = ',';
  }
  const std::string_view constant = text == "True" ? "true" : text == "False" ? "false" : text == "None" ? "null" : "";
  sink.settings += config::json_string(name) + ':';
  sink.settings +=
      constant.empty() ? config::json_number(text).value_or(config::json_string(text)) : std::string(constant);
  sink.settings += '}';
}

}  // namespace ckptdb::mlflow
