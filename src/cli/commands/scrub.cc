#include "scan/scrub/scrub.h"

#include <fmt/format.h>

#include "analysis/common/opened_checkpoint.h"
#include "cli/options/update_options.h"
#include "cli/output/scan_summary.h"
#include "cli/output/scrub_summary.h"
#include "cli/output/terminal.h"
#include "db/connection/schema.h"
#include "util/human.h"
#include "util/text.h"

namespace ckptdb::cli::scrub_command {
namespace {

constexpr OptionalOperand kPath{"PATH", "Read only what is at or under this path (default: the whole index)"};
constexpr Flag kLatest{"latest", "Read only the latest complete checkpoint of each run and series"};
constexpr AgeOption kAgain{"again", "Also read again what was last read this long ago, like 30d, and compare"};
constexpr Flag kCold{"cold", "Also read objects in cold storage classes, where reading is billed"};
constexpr AgeOption kMaxTime{"max-time", "Stop reading after this time, like 2h. The next scrub goes on from there"};
constexpr TextOption kMaxBytes{"max-bytes", "SIZE", "Read no more than about this much, like 500G or 1T"};
constexpr TextOption kMaxRate{"max-rate", "SIZE", "Read no more than this much each second, like 200M"};
constexpr NumberOption kJobs{.name = "jobs",
                             .value_name = "N",
                             .help = "Threads (default: two per core, and 24 on network storage)",
                             .max = 256,
                             .letter = 'j'};
constexpr TextOption kShard{"shard", "I/N", "Read only part I of N, counting from 0. Give each part its own --output"};
constexpr TextOption kOutput{"output", "FILE", "Save the values in this file for `merge`, and leave the index as it is",
                             'o'};
constexpr AgeOption kWait{"wait", "At the end, wait this long for another update of the index (default: 1m)"};
constexpr Flag kDryRun{"dry-run", "List what would be read, and read nothing", 'n'};

Amount size_option(const Arguments& arguments, const TextOption& option) {
  const std::optional<std::string> text = arguments.get(option);
  return text ? Amount(model::parse_size(option.name, *text)) : std::nullopt;
}

scrub::Request scrub_request(const Arguments& arguments) {
  scrub::Request request{.index_file = arguments.index_file(),
                         .selection = {.only_latest = arguments.get(kLatest),
                                       .again_seconds = arguments.get(kAgain),
                                       .max_bytes = size_option(arguments, kMaxBytes),
                                       .reads_cold = arguments.get(kCold)},
                         .output_file = arguments.get(kOutput),
                         .max_seconds = arguments.get(kMaxTime),
                         .bytes_per_second = size_option(arguments, kMaxRate),
                         .jobs = static_cast<unsigned>(arguments.get(kJobs).value_or(0)),
                         .wait_seconds = arguments.get(kWait).value_or(kScrubWaitSeconds),
                         .is_dry_run = arguments.get(kDryRun)};
  if (const std::optional<std::string> shard = arguments.get(kShard)) {
    request.selection.shard = scan::Shard::parse(*shard);
    if (!request.output_file && !request.is_dry_run)
      throw Fatal("--shard needs --output FILE, which `merge` then puts into the index");
  }
  if (const std::optional<std::string> path = arguments.get(kPath)) {
    request.selection.scope = analysis::complete_scope(*db::open_for_reading(request.index_file), path).location;
  }
  return request;
}

scrub::Outcome scrub_with_progress(scrub::Request request, bool is_quiet) {
  ProgressLine line(!is_quiet);
  const Stopwatch stopwatch;
  std::int64_t planned_count = 0;
  std::int64_t planned_bytes = 0;
  request.stop = &catch_stop_signals();
  request.on_plan = [&](const scrub::Plan& plan) {
    planned_count = std::ssize(plan.checkpoints);
    planned_bytes = plan.bytes;
    if (!is_quiet) note_scrub_plan(plan, request);
  };
  request.on_progress = [&](std::int64_t checkpoints, std::int64_t bytes) {
    const auto per_second = static_cast<std::int64_t>(static_cast<double>(bytes) / std::max(stopwatch.seconds(), 0.1));
    line.show(fmt::format("{} of {}, {} of {}, {}/s", with_commas(checkpoints), counted(planned_count, "checkpoint"),
                          human_bytes(bytes), human_bytes(planned_bytes), human_bytes(per_second)));
  };
  return scrub::scrub(request);
}

ExitCode run(const Arguments& arguments) {
  const RowFormat format = arguments.format();
  const bool is_quiet = arguments.get(kQuietScanOption);
  const scrub::Request request = scrub_request(arguments);
  const Stopwatch stopwatch;
  const scrub::Outcome outcome = scrub_with_progress(request, is_quiet);
  return report_scrub(outcome, request, stopwatch.seconds(), format, is_quiet);
}

}  // namespace

Command describe() {
  return {.name = "scrub",
          .summary = "Read the values of indexed checkpoints, to find NaN, bit rot and copies",
          .operands = {kPath},
          .options = {kLatest, kAgain, kCold, kMaxTime, kMaxBytes, kMaxRate, kJobs, kShard, kOutput, kWait, kDryRun,
                      kQuietScanOption, kFormatOption},
          .examples =
              "ckptdb scrub --latest\n"
              "ckptdb scrub --again 30d --max-time 2h --max-rate 200M --quiet\n"
              "ckptdb scrub gs://my-bucket/runs --max-bytes 1T --dry-run\n"
              "ckptdb scrub --shard 0/8 -o shards/0.values",
          .run = run};
}

}  // namespace ckptdb::cli::scrub_command
