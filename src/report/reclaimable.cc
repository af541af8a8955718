#include "report/reclaimable.h"

#include <fmt/core.h>

#include "analysis/reclaim/reclaim.h"
#include "report/json_text.h"
#include "util/text.h"

namespace ckptdb::report {
namespace {

using Candidates = std::vector<const analysis::CheckpointRow*>;

std::string totals_json(const std::string& rules, const Candidates& candidates) {
  double bytes = 0;
  for (const analysis::CheckpointRow* checkpoint : candidates) bytes += static_cast<double>(checkpoint->file_bytes);
  return fmt::format(R"({{"rules":{},"checkpoints":{},"bytes":{}}})", json_of(rules), candidates.size(), bytes);
}

}  // namespace

std::string list_reclaimable(db::Connection& index, const ReportOptions& options) {
  const analysis::ReclaimPlanner planner(index, analysis::Scope{});
  const Candidates chosen = planner.estimate(options.reclaim);
  index.execute("CREATE TEMP TABLE reclaimable (run, checkpoint, file_bytes, PRIMARY KEY (run, checkpoint))");
  for (const analysis::CheckpointRow* checkpoint : chosen) {
    index.cached("INSERT INTO temp.reclaimable VALUES (?, ?, ?)")
        .run(db::Path{checkpoint->run()}, db::Path{checkpoint->location}, checkpoint->file_bytes);
  }

  std::vector<std::string> totals = {totals_json(options.reclaim_words, chosen)};
  for (const Amount last : {Amount(), Amount(3), Amount(1)}) {
    const std::string words = last ? fmt::format("--keep-last {}", *last) : "";
    if (words == options.reclaim_words) continue;
    const analysis::ReclaimRequest request{{last}, {}, options.reclaim.now, options.reclaim.index_file};
    totals.push_back(totals_json(words, planner.estimate(request)));
  }
  return "[" + joined(totals, ",") + "]";
}

}  // namespace ckptdb::report
