#include "scan/merge/merge.h"

#include "cli/commands/scan_summary.h"
#include "cli/commands/stop_signals.h"
#include "cli/options/command.h"

namespace ckptdb::cli {
namespace {

ExitCode run_merge(const Arguments& arguments) {
  std::ignore = arguments.format();  // Fail before the work, not after.
  const merge::Request request{.index_file = arguments.index_file(),
                               .shard_files = arguments.list("SHARD").value_or(std::vector<std::string>()),
                               .batch = arguments.text("batch"),
                               .max_spread_seconds = arguments.duration("max-spread"),
                               .allow_empty = arguments.flag("allow-empty"),
                               .stop = &catch_stop_signals()};
  return report_scans(merge::merge_shards(request), arguments);
}

}  // namespace

Command merge_command() {
  return {"merge",
          "Combine the shards of one scan, and bring the index up to date",
          {{"SHARD", "A file that `index --shard I/N` wrote; all N are needed", true, true}},
          {
              {"batch", "ID", "Refuse any shard that was not made with this --batch"},
              {"max-spread", "AGE",
               "Refuse a shard that started this long before the last one (default: 12h, unless they share a --batch)"},
              {"allow-empty", "", "Believe that a root or mount point that is now empty has lost its checkpoints"},
              {"quiet", "", "Print only what could not be read", 'q'},
              kFormatOption,
          },
          "ckptdb merge shards/*.sqlite --db index.sqlite\n"
          "ckptdb merge shards/*.sqlite --db index.sqlite --batch nightly-0412 --quiet",
          run_merge};
}

}  // namespace ckptdb::cli
