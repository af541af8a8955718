#include "scan/merge/merge.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "scan/merge/root_merger.h"
#include "util/clock.h"
#include "util/location.h"

namespace ckptdb::merge {
namespace {

void take_shard(db::Connection& index, const ShardFile& shard, std::deque<RootMerger>& roots) {
  try {
    db::ShardCopier copier(index, shard.file);
    if (copier.lineage() != shard.lineage) throw Fatal("it was scanned again meanwhile. Run the merge again");
    for (RootMerger& root : roots) root.take(shard, copier);
    copier.detach();
  } catch (const Fatal& error) {
    throw Fatal(fmt::format("cannot merge {}: {}", shard.name, error.what()));
  }
}

}  // namespace

scan::Outcome merge_shards(const Request& request) {
  if (request.shard_files.empty()) throw Fatal("name the shards to merge");
  const Stopwatch stopwatch;
  db::Update update(request.index_file, "", request.update);
  db::Connection& index = update.connection();
  db::require_whole_index(index, request.index_file);
  const std::vector<ShardFile> shards = load_shard_set(index, request);

  std::vector<std::string> databases = {resolve_location(request.index_file)};
  for (const ShardFile& shard : shards) databases.push_back(shard.file);
  const OwnFolders own_folders(databases);
  std::deque<RootMerger> roots;
  while (roots.size() < shards.front().record.roots.size())
    roots.emplace_back(update, shards, roots.size(), own_folders);

  for (const ShardFile& shard : shards) {
    take_shard(index, shard, roots);
    if (request.stop != nullptr && *request.stop) throw Fatal("stopped. The index is as it was");
  }

  const bool allow_empty =
      request.allow_empty || std::ranges::all_of(shards, [](const auto& shard) { return shard.record.allow_empty; });
  std::vector<scan::Reconciliation> reconciliations;
  reconciliations.reserve(roots.size());
  for (RootMerger& root : roots) reconciliations.push_back(root.reconcile(allow_empty, stopwatch.seconds()));
  // If every root failed, the same shards may be merged again with --allow-empty.
  const auto has_failed = [](const scan::Reconciliation& one) { return one.scan.status == db::ScanStatus::failed; };
  if (!std::ranges::all_of(reconciliations, has_failed)) remember_as_merged(index, shards);
  return scan::publish(update, reconciliations, std::ranges::any_of(roots, &RootMerger::found_changes));
}

}  // namespace ckptdb::merge
