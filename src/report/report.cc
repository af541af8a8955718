#include "report/report.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "report/changes.h"
#include "report/details.h"
#include "report/json_text.h"
#include "report/overview.h"
#include "report/rankings.h"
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
    SELECT total(severity = 'error'), total(severity = 'warning'), (SELECT count(*) FROM listed),
           (SELECT total(bytes) FROM root_states), EXISTS (SELECT 1 FROM gaps)
    FROM ranked_findings)");
  select.step();
  return fmt::format("{} and {} among {}. The roots hold {}{}.", counted(select.integer(0), "error"),
                     counted(select.integer(1), "warning"), counted(select.integer(2), "checkpoint"),
                     select.integer(4) != 0 ? "at least " : "", human_bytes(select.integer(3)));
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
  const RootFinder roots(index);
  list_root_states(index);
  rank_for_page(index, history, roots);
  const analysis::ReclaimPlanner planner(index, analysis::Scope{});
  list_reclaimable(index, planner, options.reclaim);
  const std::string overview = overview_of(index, history)
                                   .add("change", change_json(index, history, roots))
                                   .add("reclaim", reclaim_totals_json(planner, options))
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
  add_details(data, index, options.with_documents, options.most_bytes - std::min(used, options.most_bytes));
  fields["data"] = data.text();
  return filled(page, fields);
}

}  // namespace ckptdb::report
