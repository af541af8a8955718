#include "report/reclaimable.h"

#include <fmt/format.h>

#include "analysis/reclaim/reclaim.h"
#include "report/json_text.h"

namespace ckptdb::report {
namespace {

using Candidates = std::vector<const analysis::CheckpointRow*>;

std::string totals_json(const std::string& rules, const Candidates& candidates) {
  double bytes = 0;
  for (const analysis::CheckpointRow* checkpoint : candidates) bytes += static_cast<double>(checkpoint->file_bytes);
  return fmt::format(R"({{"rules":{},"checkpoints":{},"bytes":{}}})", json_of(rules), candidates.size(), bytes);
}

}  // namespace

void list_reclaimable(db::Connection& index, const analysis::ReclaimPlanner& planner,
                      const analysis::ReclaimRequest& request) {
  index.execute("CREATE TEMP TABLE reclaimable (checkpoint_id INTEGER PRIMARY KEY, file_bytes)");
  for (const analysis::CheckpointRow* checkpoint : planner.estimate(request)) {
    index.cached("INSERT INTO reclaimable VALUES (?, ?)").run(checkpoint->id, checkpoint->file_bytes);
  }
}

std::string reclaim_totals_json(const analysis::ReclaimPlanner& planner, const ReportOptions& options) {
  std::vector<std::string> totals = {totals_json(options.reclaim_words, planner.estimate(options.reclaim))};
  analysis::ReclaimRequest request{{}, {}, options.reclaim.now, options.reclaim.index_file};
  Candidates candidates;
  for (const Amount last : {Amount(), Amount(3), Amount(1)}) {
    request.rules.last = last;
    candidates = planner.estimate(request);
    const std::string words = last ? fmt::format("--keep-last {}", *last) : "";
    if (words != options.reclaim_words) totals.push_back(totals_json(words, candidates));
  }
  // This last rule is worth showing only where there are other formats for it to list.
  request.all_formats = true;
  const Candidates of_all_formats = planner.estimate(request);
  const std::string words = "--keep-last 1 --all-formats";
  if (of_all_formats.size() > candidates.size() && words != options.reclaim_words) {
    totals.push_back(totals_json(words, of_all_formats));
  }
  return json_list(totals);
}

}  // namespace ckptdb::report
