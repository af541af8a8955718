#include "report/report.h"

#include <fmt/format.h>

#include "cli/options/arguments.h"
#include "cli/options/keep_options.h"
#include "cli/output/output_file.h"
#include "cli/output/reclaim_summary.h"
#include "cli/output/terminal.h"
#include "db/connection/schema.h"
#include "util/human.h"
#include "util/utf8.h"

namespace ckptdb::cli::report_command {
namespace {

constexpr TextOption kOutput{"output", "FILE",
                             "Write to this file, replacing it atomically, or to standard output if FILE is -", 'o'};
constexpr TextOption kTitle{"title", "TEXT", "The page's heading (default: Checkpoint storage)"};
constexpr NumberOption kMaxSize{.name = "max-size",
                                .value_name = "MB",
                                .help = "Leave out detail to stay under this size (default: 5)",
                                .max = 250};
constexpr Flag kNoConfigs{"no-configs", "Leave out the experiments' settings and JSON documents"};
constexpr Flag kQuiet{"quiet", "Print only errors", 'q'};

ExitCode run(const Arguments& arguments) {
  constexpr std::size_t kMegabyte = 1'000'000;
  const std::optional<std::string> output = arguments.get(kOutput);
  if (!output) throw Fatal("name the file to write, as in `ckptdb report -o report.html`");
  const std::unique_ptr<db::Connection> index = db::open_for_reading(arguments.index_file());
  const OutputFile file(*output, *index, arguments.index_file());
  const report::ReportOptions options{
      .title = arguments.get(kTitle).value_or("Checkpoint storage"),
      .with_documents = !arguments.get(kNoConfigs),
      .most_bytes = kMegabyte * arguments.get(kMaxSize).value_or(5),
      .reclaim = reclaim_request_from(arguments),
      .reclaim_words = keep_options_as_typed(arguments),
  };
  note_idle_rules(*index, options.reclaim.policy);
  const std::string html = report::report_html(*index, options);
  file.write(html);
  if (!file.is_stream() && !arguments.get(kQuiet)) {
    note(fmt::format("Wrote {} ({}).", printable(*output), human_bytes(std::ssize(html))));
  }
  return kDone;
}

}  // namespace

Command describe() {
  return {.name = "report",
          .summary = "Write a dashboard as one HTML file that works offline",
          .operands = {},
          .options = with_keep_options({kOutput, kTitle, kMaxSize, kNoConfigs, kQuiet}),
          .examples =
              "ckptdb report -o report.html\n"
              "ckptdb report -o /srv/www/storage.html --title 'Lab storage' --policy lab.toml",
          .run = run};
}

}  // namespace ckptdb::cli::report_command
