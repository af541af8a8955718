#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <vector>

#include "checkpoint/layout.h"
#include "db/known.h"
#include "model/records.h"
#include "scan/crawl/shard.h"
#include "storage/directory.h"
#include "util/parallel/executor.h"
#include "util/parallel/queue.h"

namespace ckptdb::scan {

using RecordQueue = parallel::BatchQueue<model::Record>;
constexpr std::size_t kSmallRecordBytes = 1024;

// Read by another thread while a crawl runs.
struct Progress {
  std::atomic<std::int64_t> directories = 0;
  std::atomic<std::int64_t> checkpoints = 0;
  std::atomic<std::int64_t> checkpoints_read = 0;
  std::atomic<std::int64_t> bytes = 0;
};

// What a crawl could not vouch for.
struct Gaps {
  std::vector<Error> unseen;                       // Nothing at or under these locations is known to be gone.
  std::vector<std::string> unseen_in_checkpoints;  // Likewise, but a checkpoint carries the problem.
  std::vector<std::string> left_out;               // Directories on other file systems.
  std::vector<std::string> empty_anchors;          // Roots and mount points, which may be mounted again by the end.
  bool met_storage_fault = false;                  // Also inside checkpoints, which carry their own problems.

  // From a shard only: enough directories for `merge` to tell, with the rows, whether a root or mount point is empty.
  std::vector<std::string> occupied;
  std::vector<std::string> empty;
  std::vector<std::string> shared_mount_points;  // Those above the split.
};

struct Crawl {
  const storage::RootContext& context;
  std::string scope;  // The root or a part of it; a directory or one file.
  db::Known& known;   // What is seen gets marked.
  std::optional<Shard> shard;
  std::vector<std::string> other_roots;
  unsigned jobs;
  parallel::Executor& executor;
  RecordQueue& records;  // Gets only what differs from `known`.
  Progress& progress;
  const std::atomic<bool>& stop;
};

// What a directory holds directly, once its checkpoints are taken out of it.
model::Folder folder_of(const storage::Directory& directory, const checkpoint::Layout& layout, bool is_mount_point);

// Lists, recognises and reads on many threads. Blocks until all is done, or `stop` is set.
Gaps crawl(const Crawl& job);

}  // namespace ckptdb::scan
