#include "report/report.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "report/details.h"
#include "report/overview.h"
#include "report/packed_list.h"
#include "report/reclaimable.h"
#include "util/clock.h"
#include "util/human.h"
#include "util/text.h"
#include "util/utf8.h"

namespace ckptdb::report {
namespace {

using Fields = std::map<std::string_view, std::string>;

constexpr std::size_t kSpareBytes = 1000;  // For the names and brackets around the packed lists.

std::string html_text(std::string_view text) {
  std::string html;
  for (const char c : valid_utf8(text)) html += contains("&<>\"'", {&c, 1}) ? fmt::format("&#{};", +c) : std::string{c};
  return html;
}

std::string style_sheet() {
  std::string css;
  for (const EmbeddedFile& file : page_files()) {
    if (file.name.ends_with(".css")) css += file.content;
  }
  return css;
}

// Joins the modules into one script and drops their imports. Their top-level names must therefore be unique.
std::string one_script() {
  std::string script;
  for (const EmbeddedFile& file : page_files()) {
    if (!file.name.ends_with(".js")) continue;
    bool in_import = false;
    for (const std::string_view line : split(file.content, '\n')) {
      in_import |= line.starts_with("import ");
      if (!in_import) (script += line) += '\n';
      if (line.ends_with(';')) in_import = false;
    }
  }
  return script + "main();\n";
}

// This is shown in mail previews, which run no scripts.
std::string one_line_summary(db::Connection& index) {
  db::Statement select = index.prepare(R"(
    SELECT count(*), total(file_bytes), count(*) - count(file_bytes),
           count(*) FILTER (WHERE status = 'damaged'), count(*) FILTER (WHERE status = 'unreadable')
    FROM checkpoints)");
  select.step();
  return fmt::format("{}{} in {}, of which {} damaged and {} unreadable.", select.integer(2) > 0 ? "At least " : "",
                     human_bytes(select.integer(1)), counted(select.integer(0), "checkpoint"),
                     with_commas(select.integer(3)), with_commas(select.integer(4)));
}

// Replaces each `/*name*/` in one pass, so that inserted text is never searched.
std::string filled(std::string_view page, const Fields& fields) {
  std::string html;
  for (std::size_t open = page.find("/*"); open != std::string_view::npos; open = page.find("/*")) {
    const std::size_t close = page.find("*/", open);
    html += page.substr(0, open);
    html += fields.at(page.substr(open + 2, close - open - 2));
    page.remove_prefix(close + 2);
  }
  return html += page;
}

}  // namespace

std::string report_html(db::Connection& index, const ReportOptions& options) {
  index.execute("BEGIN");
  const History history = load_history(index);
  const std::string reclaim = list_reclaimable(index, options);
  const std::string overview = overview_of(index, history)
                                   .add("reclaim", reclaim)
                                   .add("with_documents", options.with_documents ? "true" : "false")
                                   .add("made_at", std::to_string(unix_seconds()))
                                   .add("version", json_of(std::string(CKPTDB_VERSION)))
                                   .text();
  JsonObject data;
  data.add("overview", '"' + packed(overview) + '"');

  const std::string_view page = embedded(page_files(), "page.html");
  Fields fields = {{"title", html_text(options.title)},
                   {"summary", one_line_summary(index)},
                   {"style", style_sheet()},
                   {"script", one_script()},
                   {"data", data.text()}};
  const std::size_t used = filled(page, fields).size() + kSpareBytes;
  add_details(data, index, history, options.with_documents, options.most_bytes - std::min(used, options.most_bytes));
  fields["data"] = data.text();
  return filled(page, fields);
}

}  // namespace ckptdb::report
