#pragma once

#include <atomic>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "db/connection/sqlite.h"
#include "model/checkpoint.h"
#include "model/experiment.h"
#include "util/hash.h"

namespace ckptdb::db {

// The rows of one table that lie in a scan's scope, by location. Any thread may use it once it is loaded.
class KnownRows {
 public:
  struct Row {
    std::int64_t id;
    std::optional<model::Fingerprint> fingerprint;
    bool flag;
    std::atomic<bool> was_seen = false;

    Row(std::int64_t row_id, std::optional<model::Fingerprint> print, bool row_flag)
        : id(row_id), fingerprint(print), flag(row_flag) {}
  };

  // `select` gives id, path, fingerprint and a flag.
  explicit KnownRows(Statement& select);

  Row* find(std::string_view location);

  // Notes that the location still exists. Returns true if its row needs no change.
  bool see(std::string_view location, model::Fingerprint fingerprint);

  [[nodiscard]] std::size_t size() const { return rows_.size(); }
  [[nodiscard]] std::vector<std::int64_t> unseen_ids() const;

 private:
  std::unordered_map<Hash, Row, HashOfHash> rows_;
};

// The readings in a scan's scope, and those near it that a scan of a part of a root may bring up to date.
struct KnownReadings {
  KnownRows configs;
  KnownRows logs;
  std::unordered_map<std::int64_t, model::SampledSteps> thinned{};  // By id.
  std::unordered_map<std::int64_t, model::Bookmarks> bookmarks{};   // By id.
  std::string experiment_above_scope{};  // Empty unless the scope is where an experiment keeps its saves or logs.

  KnownRows& of(model::Subject subject) { return subject == model::Subject::configs ? configs : logs; }

  // Null if none of the reading's curves is thinned.
  [[nodiscard]] const model::SampledSteps* sampled_steps(std::int64_t id) const;

  // `row` may be null.
  [[nodiscard]] const model::Bookmarks& bookmarks_of(const KnownRows::Row* row) const;
};

// The rows at and under an archive, which all stay as they are while it does.
struct KnownArchive {
  std::vector<KnownRows::Row*> rows;
  std::int64_t checkpoint_count = 0;
  std::int64_t checkpoint_bytes = 0;
};

// What the index holds for a scope before it is crawled.
struct Known {
  KnownRows checkpoints;
  KnownRows runs;
  KnownRows folders;
  KnownRows sniffs;  // A row's flag says whether the file is an item.
  KnownReadings readings;
  std::vector<std::string> anchors;  // Mount points and roots. An empty one is probably not mounted.
  bool scope_is_mount_point = false;
  std::vector<model::Link> followed_links{};  // From the whole index, and only with --follow-symlinks.
  std::map<std::string, KnownArchive> archives{};
};

// Leaves out the fingerprints from before the update numbered `trusted_since`, so that those files are read again.
Known load_known(Connection& index, const std::string& root, const std::string& scope, std::int64_t trusted_since);

// The symlinks that lead out of every root and have checkpoints behind them.
std::vector<model::Link> load_followed_links(Connection& index);

}  // namespace ckptdb::db
