#include <fmt/core.h>

#include "cli/options/command.h"
#include "cli/output/output_file.h"
#include "db/schema.h"
#include "report/gauges.h"

namespace ckptdb::cli {
namespace {

ExitCode run_export(const Arguments& arguments) {
  const std::string kind = arguments.text("KIND").value_or("");
  if (kind != "prometheus") {
    throw Fatal(
        fmt::format("cannot export '{}': expected prometheus. For rows, use `ckptdb query --format csv`", kind));
  }
  const std::int64_t most_values = arguments.integer("max-values", 1).value_or(100);
  const std::unique_ptr<db::Connection> index = db::open_for_reading(arguments.index_file());
  const OutputFile file(arguments.text("output").value_or("-"), *index, arguments.index_file());
  file.write(report::prometheus_text(*index, most_values), Readers::everyone);  // node_exporter has its own user.
  return kDone;
}

}  // namespace

Command export_command() {
  return {"export",
          "Write gauges for node_exporter's textfile collector",
          {{"KIND", "prometheus"}},
          {
              {"output", "FILE", "Replace this file, atomically (default: standard output)", 'o'},
              {"max-values", "N", "Roots, and values of each label, that get series of their own (default: 100)"},
          },
          "ckptdb export prometheus -o /var/lib/prometheus/node-exporter/ckptdb.prom",
          run_export};
}

}  // namespace ckptdb::cli
