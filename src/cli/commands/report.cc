#include "report/report.h"

#include <fmt/core.h>

#include "cli/options/command.h"
#include "cli/options/keep_options.h"
#include "cli/output/output_file.h"
#include "cli/output/terminal.h"
#include "db/schema.h"
#include "util/human.h"
#include "util/utf8.h"

namespace ckptdb::cli {
namespace {

ExitCode run_report(const Arguments& arguments) {
  constexpr std::size_t kMegabyte = 1'000'000;
  const std::optional<std::string> output = arguments.text("output");
  if (!output) throw Fatal("name the file to write, as in `ckptdb report -o report.html`");
  const std::unique_ptr<db::Connection> index = db::open_for_reading(arguments.index_file());
  const OutputFile file(*output, *index, arguments.index_file());
  const report::ReportOptions options{
      .title = arguments.text("title").value_or("Checkpoint storage"),
      .with_documents = !arguments.flag("no-configs"),
      .most_bytes = kMegabyte * arguments.integer("max-size", 1, 250).value_or(5),
      .reclaim = reclaim_request_from(arguments),
      .reclaim_words = keep_options_as_typed(arguments),
  };
  const std::string html = report::report_html(*index, options);
  file.write(html, Readers::as_umask_allows);
  if (!file.is_stream() && !arguments.flag("quiet")) {
    output::note(fmt::format("Wrote {} ({}).", printable(*output), human_bytes(std::ssize(html))));
  }
  return kDone;
}

}  // namespace

Command report_command() {
  return {"report",
          "Write a dashboard as one HTML file that works offline",
          {},
          {
              {"output", "FILE", "Replace this file, atomically; - for standard output", 'o'},
              {"title", "TEXT", "The page's heading (default: Checkpoint storage)"},
              {"max-size", "MB", "Leave out detail to stay under this size (default: 5)"},
              {"no-configs", "", "Leave out the runs' JSON documents"},
              kKeepLastOption,
              kKeepEveryOption,
              kKeepBestOption,
              kOlderThanOption,
              {"quiet", "", "Print only errors", 'q'},
          },
          "ckptdb report -o report.html\n"
          "ckptdb report -o /srv/www/storage.html --title 'Lab storage' --keep-last 3 --older-than 30d",
          run_report};
}

}  // namespace ckptdb::cli
