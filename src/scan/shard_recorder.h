#pragma once

#include <string>

#include "db/shard_record.h"
#include "db/update.h"
#include "scan/request.h"

namespace ckptdb::scan {

// Shards are merged only by the release that made them, since their fingerprints vouch for its readers.
std::string shard_release();

// Follows the scan of one shard, and writes down what `merge` needs to judge it as one machine would have.
class ShardRecorder {
 public:
  // Readies the file, and marks it as unfinished. Throws Fatal if it is a whole index.
  ShardRecorder(db::Update& update, const Request& request, const Shard& shard);

  [[nodiscard]] const std::string& marker() const { return marker_; }

  // The calls that follow are about this root.
  void begin(const db::Root& root);

  // Call it before the finding is written.
  void note(const model::Record& found);

  // One of these ends a root.
  void note_crawl(const Gaps& gaps, const db::Known& known);
  void note_failure(const Error& error, const db::Known& known);

  void save();
  void mark_as_finished() const;

 private:
  void add(db::ShardNote::Kind kind, const std::vector<std::string>& locations);
  void note_old_rows(const db::Known& known);

  db::Connection& index_;
  std::string marker_;
  db::ShardRecord record_;
};

}  // namespace ckptdb::scan
