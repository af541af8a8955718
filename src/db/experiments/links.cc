#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <string>

#include "db/experiments/experiments.h"
#include "db/update/roots.h"
#include "model/experiments/names.h"
#include "util/hash.h"
#include "util/location.h"
#include "util/utf8.h"

namespace ckptdb::db {
namespace {

constexpr std::size_t kMostCachedExperiments = 512;

class Linker {
 public:
  Linker(Connection& index, ExperimentLoader& loader, const model::Neighbours& neighbours)
      : index_(index), loader_(loader), neighbours_(neighbours) {
    for (const Root& root : load_roots(index)) {
      for (const std::string& text : root.options.links)
        rules_.emplace_back(root.location, model::LinkRule::parse(text));
    }
    for (Statement row = index.prepare("SELECT path FROM stale_experiment"); row.step();) stale_.insert(row.path(0));
  }

  // `row` has the log's columns, then whether its folder has changed, and its link's id and candidates.
  void link(const Statement& row) {
    model::LogFacts log = log_in(row);
    const std::vector<std::string> vouched = vouched_for(log);
    const Amount link_id = row.amount(kLogColumnCount + 1);
    if (!log.kind && vouched.empty() && holds_runs(log.folder)) {
      if (link_id) index_.cached("DELETE FROM _log_link WHERE id = ?").run(link_id);
      return;
    }
    const std::vector<std::string> candidates = vouched.empty() ? neighbours_.candidates_for(log) : vouched;
    Hasher hasher;
    for (const std::string& one : candidates)
      hasher.add(one).add(static_cast<std::uint64_t>(neighbours_.has_others_within(one)));
    const auto hash = static_cast<std::int64_t>(hasher.add(vouched.size()).finish().low);
    const auto is_stale = [&](const std::string& one) { return stale_.contains(one); };
    if (row.integer(kLogColumnCount) == 0 && row.amount(kLogColumnCount + 2) == hash &&
        std::ranges::none_of(candidates, is_stale))
      return;

    model::Claim claim = vouched.size() == 1 ? model::Claim{vouched.front(), model::kVouched, "--link vouches for it."}
                                             : weigh(row, log, candidates);
    // The rule names a folder of several experiments, so the other evidence chooses among them.
    if (vouched.size() > 1 && !claim.experiment.empty())
      claim.why = "--link vouches for the folder above the experiment. " + claim.why;
    store(row, log, hash, claim);
  }

 private:
  [[nodiscard]] bool holds_runs(const std::string& folder) const {
    return index_.cached(fmt::format("SELECT 1 FROM _run WHERE {}", within("path"))).integer_for(Path{folder}) ||
           neighbours_.around(folder) == folder;
  }

  [[nodiscard]] std::vector<std::string> vouched_for(const model::LogFacts& log) const {
    for (const auto& [root, rule] : rules_) {
      const std::optional<std::string> saves = rule.saves_for(log.location, root);
      std::vector<std::string> found = saves ? neighbours_.matching(*saves) : std::vector<std::string>();
      if (!found.empty()) return found;
    }
    return {};
  }

  model::Claim weigh(const Statement& row, model::LogFacts& log, const std::vector<std::string>& candidates) {
    if (experiments_.size() > kMostCachedExperiments) experiments_.clear();
    std::vector<const model::ExperimentFacts*> facts;
    for (const std::string& one : candidates) {
      auto known = experiments_.find(one);
      if (known == experiments_.end()) known = experiments_.emplace(one, loader_.load(one)).first;
      facts.push_back(&known->second);
    }
    if (!facts.empty()) loader_.load_contents(row.integer(0), row.integer(1), log);
    return model::choose_experiment(log, facts, neighbours_);
  }

  // An unchanged claim keeps its row, so that its experiment need not be worked out again.
  void store(const Statement& row, const model::LogFacts& log, std::int64_t hash, const model::Claim& claim) {
    const std::optional<Path> claimed = claim.experiment.empty() ? std::nullopt : std::optional(Path{claim.experiment});
    index_.execute_cached(R"(
      DELETE FROM _log_link WHERE reading_id = ?1 AND log = ?2 AND (?10 OR (claimed, weight, why, objection) IS NOT (?6, ?7, ?8, ?9));
      INSERT OR IGNORE INTO _stale_place SELECT ?6 WHERE ?6 NOT NULL AND NOT EXISTS (SELECT 1 FROM _log_link WHERE reading_id = ?1 AND log = ?2);
      INSERT INTO _log_link VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, NULL, ?8) ON CONFLICT DO UPDATE SET candidates = ?5)",
                          row.integer(0), row.integer(1), Path{log.location}, row.amount(4), hash, claimed,
                          claim.weight, escape_bytes(claim.why), escape_bytes(claim.objection),
                          row.integer(kLogColumnCount));
  }

  Connection& index_;
  ExperimentLoader& loader_;
  const model::Neighbours& neighbours_;
  std::vector<std::pair<std::string, model::LinkRule>> rules_;
  std::set<std::string> stale_;
  std::map<std::string, model::ExperimentFacts> experiments_;
};

}  // namespace

// A folder that has configs and no log is linked as a log is.
void link_logs(Connection& index, ExperimentLoader& loader, const model::Neighbours& neighbours) {
  index.execute(R"(
    DELETE FROM _log_link WHERE log < 0 AND path IN (SELECT path FROM _reading AS g CROSS JOIN _log ON reading_id = g.id WHERE path IN _stale_place);
    CREATE TEMP TABLE IF NOT EXISTS changed_folder (id INTEGER PRIMARY KEY);
    INSERT INTO changed_folder SELECT id FROM _reading WHERE path IN _stale_place)");
  Linker linker(index, loader, neighbours);
  {
    Statement row = index.prepare(fmt::format(R"(
      SELECT {}, g.id IN changed_folder, k.id, k.candidates FROM _reading AS g
      LEFT JOIN _log AS l ON l.reading_id = g.id LEFT JOIN _log_link AS k ON k.reading_id = g.id AND k.log = coalesce(l.log, -1)
      WHERE l.log NOT NULL OR (EXISTS (SELECT 1 FROM _config_file WHERE reading_id = g.id) AND NOT EXISTS (
        SELECT 1 FROM _reading AS o CROSS JOIN _log ON reading_id = o.id WHERE o.path = g.path AND o.subject = 'logs'))
      ORDER BY g.path, l.log)",
                                              kLogColumns));
    while (row.step()) linker.link(row);
  }
  index.execute("DELETE FROM changed_folder");
}

}  // namespace ckptdb::db
