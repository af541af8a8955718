#include "report/reclaimable.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "analysis/reclaim/reclaim.h"
#include "report/json_text.h"

namespace ckptdb::report {
namespace {

struct ReclaimTotal {
  std::int64_t checkpoints = 0;
  std::set<std::int64_t> stripped;
  double bytes = 0;

  explicit ReclaimTotal(const std::vector<analysis::Reclaimable>& rows) {
    for (const analysis::Reclaimable& row : rows) {
      if (row.reason == analysis::Reason::optimizer) stripped.insert(row.checkpoint->id);
      checkpoints += row.reason == analysis::Reason::optimizer ? 0 : 1;
      bytes += static_cast<double>(row.freed_bytes);
    }
  }

  [[nodiscard]] std::string json(const std::string& words) const {
    return fmt::format(R"({{"rules":{},"checkpoints":{},"optimizers":{},"bytes":{}}})", json_of(words), checkpoints,
                       stripped.size(), bytes);
  }
};

}  // namespace

void list_reclaimable(db::Connection& index, const analysis::ReclaimPlanner& planner,
                      const analysis::ReclaimRequest& request) {
  index.execute(R"(
    CREATE TEMP TABLE ranked_paths (number INTEGER PRIMARY KEY, checkpoint_id, path, owner, reason, freed_bytes);
    CREATE TEMP TABLE reclaimable (checkpoint_id INTEGER PRIMARY KEY, reason, freed_bytes))");
  std::vector<analysis::Reclaimable> rows = planner.estimate(request);
  std::ranges::stable_sort(rows, std::greater(), &analysis::Reclaimable::freed_bytes);
  for (std::int64_t number = 0; const analysis::Reclaimable& row : rows) {
    index.cached("INSERT INTO ranked_paths VALUES (?, ?, ?, ?, ?, ?)")
        .run(number++, row.checkpoint->id, db::Path{row.path}, row.checkpoint->owner, to_string(row.reason),
             row.freed_bytes);
  }
  index.execute(R"(
    INSERT INTO reclaimable SELECT checkpoint_id, reason, sum(freed_bytes) FROM ranked_paths GROUP BY 1)");
}

std::string reclaim_totals_json(const analysis::ReclaimPlanner& planner, const ReportOptions& options) {
  std::vector<std::string> totals = {ReclaimTotal(planner.estimate(options.reclaim)).json(options.reclaim_words)};
  const auto total_for = [&](const analysis::ReclaimRules& rules) {
    return ReclaimTotal(planner.estimate({{{{rules}}}, options.reclaim.now, options.reclaim.index_file}));
  };
  std::int64_t most = 0;
  for (const Amount last : {Amount(), Amount(3), Amount(1)}) {
    const ReclaimTotal total = total_for({.keep = {.last = last}});
    const std::string words = last ? fmt::format("--keep-last {}", *last) : "";
    if (words != options.reclaim_words) totals.push_back(total.json(words));
    most = total.checkpoints;
  }
  // This last rule is worth showing only where there are other formats for it to list.
  const ReclaimTotal of_all_formats = total_for({.keep = {.last = 1}, .all_formats = true});
  const std::string words = "--keep-last 1 --all-formats";
  if (of_all_formats.checkpoints > most && words != options.reclaim_words) totals.push_back(of_all_formats.json(words));
  return json_list(totals);
}

}  // namespace ckptdb::report
