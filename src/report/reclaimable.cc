#include "report/reclaimable.h"

#include <fmt/core.h>

#include "analysis/reclaim/candidates.h"
#include "report/json_text.h"
#include "util/text.h"

namespace ckptdb::report {
namespace {

using Candidates = std::vector<const analysis::CheckpointRow*>;

Candidates candidates_among(db::Connection& index, const std::vector<analysis::CheckpointRow>& checkpoints,
                            const analysis::ReclaimRequest& request) {
  const std::vector<analysis::Choice> choices = analysis::choose_candidates(index, checkpoints, request);
  Candidates candidates;
  for (std::size_t i = 0; i < checkpoints.size(); ++i) {
    if (choices[i].is_candidate) candidates.push_back(&checkpoints[i]);
  }
  return candidates;
}

std::string totals_json(const std::string& rules, const Candidates& candidates) {
  double bytes = 0;
  for (const analysis::CheckpointRow* checkpoint : candidates) bytes += static_cast<double>(checkpoint->file_bytes);
  return fmt::format(R"({{"rules":{},"checkpoints":{},"bytes":{}}})", json_of(rules), candidates.size(), bytes);
}

}  // namespace

std::string list_reclaimable(db::Connection& index, const ReportOptions& options) {
  const std::vector<analysis::CheckpointRow> checkpoints = analysis::load_checkpoint_rows(index, analysis::Scope{});
  const Candidates chosen = candidates_among(index, checkpoints, options.reclaim);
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
    totals.push_back(totals_json(words, candidates_among(index, checkpoints, request)));
  }
  return "[" + joined(totals, ",") + "]";
}

}  // namespace ckptdb::report
