#include <fmt/format.h>

#include "cli/options/arguments.h"
#include "cli/options/keep_options.h"
#include "cli/output/output_file.h"
#include "cli/output/reclaim_summary.h"
#include "db/connection/schema.h"
#include "report/gauges.h"
#include "report/ncdu.h"
#include "util/text.h"

namespace ckptdb::cli::export_command {
namespace {

constexpr RequiredOperand kKind{
    .name = "KIND",
    .help = "prometheus, for node_exporter's textfile collector; or ncdu, for `ncdu -f` and `gdu -f`",
    .choices = "prometheus ncdu"};
constexpr TextOption kOutput{"output", "FILE", "Write to this file, replacing it atomically (default: standard output)",
                             'o'};
constexpr NumberOption kMaxValues{"max-values", "N",
                                  "Give separate series to at most N roots, and N values of each label (default: 100)"};

ExitCode run(const Arguments& arguments) {
  const std::string kind = arguments.get(kKind);
  if (!is_one_of(kind, {"prometheus", "ncdu"})) {
    throw Fatal(fmt::format(
        "cannot export '{}': expected prometheus or ncdu. For rows, use `ckptdb query --format csv`", kind));
  }
  const std::int64_t max_values = arguments.get(kMaxValues).value_or(100);
  const analysis::ReclaimRequest reclaim = reclaim_request_from(arguments);
  const std::unique_ptr<db::Connection> index = db::open_for_reading(arguments.index_file());
  const OutputFile file(arguments.get(kOutput).value_or("-"), *index, arguments.index_file());
  note_idle_rules(*index, reclaim.policy);
  file.write(kind == "ncdu" ? report::ncdu_json(*index) : report::prometheus_text(*index, max_values, reclaim));
  return kDone;
}

}  // namespace

Command describe() {
  return {.name = "export",
          .summary = "Write gauges for Prometheus, or a tree of sizes for ncdu",
          .operands = {kKind},
          .options = with_keep_options({kOutput, kMaxValues}),
          .examples =
              "ckptdb export prometheus -o /var/lib/prometheus/node-exporter/ckptdb.prom\n"
              "ckptdb export ncdu | ncdu -f -",
          .run = run};
}

}  // namespace ckptdb::cli::export_command
