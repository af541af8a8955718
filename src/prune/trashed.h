#pragma once

#include <string>

#include "db/connection/sqlite.h"
#include "prune/outcome.h"

// The commands that work on what is in the trash. They find it on storage, so they need no index.
namespace ckptdb::prune {

struct TrashRequest {
  std::string typed;      // Covers what came from there or from below, and what lies there in a trash.
  db::Connection* index;  // May be null. It tells which directories need no search, and which mounts are the lab's.
  bool is_dry_run = false;
};

// These throw Fatal for a URL, and for a path that neither exists nor is the origin of anything.
void list(const TrashRequest& request, const Report& report);
void undo(const TrashRequest& request, const Report& report);
void purge(const TrashRequest& request, std::int64_t trashed_before, const Report& report);

}  // namespace ckptdb::prune
