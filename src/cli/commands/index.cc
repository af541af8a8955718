#include <fmt/core.h>

#include <map>

#include "cli/commands/scan_summary.h"
#include "cli/commands/stop_signals.h"
#include "cli/options/command.h"
#include "cli/output/progress_line.h"
#include "model/options.h"
#include "util/human.h"

namespace ckptdb::cli {
namespace {

std::optional<scan::Shard> shard_to_scan(const Arguments& arguments) {
  const std::optional<std::string> text = arguments.text("shard");
  const auto depth = arguments.integer("shard-depth", 1, 64);
  // The other two may stand in a config file that plain scans read too.
  if (!text) return std::nullopt;
  scan::Shard shard = scan::Shard::parse(*text);
  shard.depth = static_cast<unsigned>(depth.value_or(shard.depth));
  shard.batch = arguments.text("batch").value_or("");
  return shard;
}

model::OptionChanges option_changes(const Arguments& arguments) {
  model::OptionChanges changes;
  for (const model::RootOption& option : model::root_options()) {
    if (option.flag) changes.*option.flag.change = arguments.setting(option.name);
    if (option.list) changes.*option.list.change = arguments.list(option.name);
  }
  return changes;
}

scan::Request index_request(const Arguments& arguments) {
  return {.index_file = arguments.index_file(),
          .roots = arguments.list("ROOT").value_or(std::vector<std::string>()),
          .options = option_changes(arguments),
          .jobs = static_cast<unsigned>(arguments.integer("jobs", 1, 256).value_or(0)),
          .full = arguments.flag("full"),
          .allow_empty = arguments.flag("allow-empty"),
          .shard = shard_to_scan(arguments)};
}

scan::Outcome scan_with_progress(const Arguments& arguments) {
  output::ProgressLine line(!arguments.flag("quiet"));
  const Stopwatch stopwatch;
  const auto show = [&](const scan::Progress& progress) {
    line.show(fmt::format("{} ({}), {} read, {}", counted(progress.checkpoints, "checkpoint"),
                          human_bytes(progress.bytes), with_commas(progress.checkpoints_read),
                          human_seconds(stopwatch.seconds())));
  };
  return scan::update_index(index_request(arguments), {.stop = &catch_stop_signals(), .on_progress = show});
}

ExitCode run_index(const Arguments& arguments) {
  std::ignore = arguments.format();  // Fail before the work, not after.
  return report_scans(scan_with_progress(arguments), arguments);
}

std::vector<Option> index_options() {
  // An Option only points to its help, so the marked texts are kept here.
  static std::map<std::string_view, std::string> marked_help;
  std::vector<Option> options = {
      {"jobs", "N", "Threads (default: one a core, more if they wait for the disk, and 64 on network storage)", 'j'}};
  for (const model::RootOption& option : model::root_options()) {
    options.push_back({.name = option.name,
                       .value_name = option.value_name,
                       .help = marked_help.try_emplace(option.name, fmt::format("* {}", option.help)).first->second,
                       .letter = option.letter,
                       .repeats = static_cast<bool>(option.list),
                       .opposite = option.opposite});
  }
  options.insert(
      options.end(),
      {
          {"full", "", "Read every checkpoint again, even if it looks unchanged"},
          {"allow-empty", "", "Remove the rows of a root or mount point that is now empty"},
          {"shard", "I/N", "Scan only part I of N, counting from 0, into a --db of its own for `merge`"},
          {"shard-depth", "D", "With --shard: share out the directories D levels under the root (default: 2)"},
          {"batch", "ID", "With --shard: a name for this scan, by which `merge` tells its shards from older ones"},
          {"quiet", "", "Print only what could not be read", 'q'},
          kFormatOption,
      });
  return options;
}

}  // namespace

Command index_command() {
  return {"index",
          "Crawl directories or buckets, and bring the index up to date",
          {{"ROOT",
            "A directory, gs:// or s3:// prefix, Flax checkpoint or _METADATA file. A root remembers the options "
            "marked * until you give new ones; an empty value clears a list",
            true, true}},
          index_options(),
          "ckptdb index /data/checkpoints\n"
          "ckptdb index /data/checkpoints --label '{team}/{project}' --exclude 'tmp*'\n"
          "ckptdb index gs://my-bucket/runs s3://my-archive --db /var/lib/ckptdb/index.sqlite --quiet",
          run_index};
}

}  // namespace ckptdb::cli
