#include "scan/scrub/plan.h"

#include <algorithm>

#include "storage/source.h"
#include "storage/storage_classes.h"
#include "util/clock.h"
#include "util/hash.h"
#include "util/location.h"

namespace ckptdb::scrub {
namespace {

Amount again_before_ns(Amount seconds) {
  if (!seconds) return std::nullopt;
  return unix_nanoseconds() - times(seconds, kNanosecondsPerSecond).value_or(INT64_MAX);
}

PlannedCheckpoint without_spooled(db::CheckpointToScrub checkpoint, const SpooledItems& spooled) {
  std::int64_t bytes = 0;
  std::erase_if(checkpoint.items, [&](const db::ItemToScrub& item) {
    const auto found = spooled.find(item.location);
    const bool is_spooled = found != spooled.end() && found->second.stamp == item.stamp.value_or(found->second.stamp);
    if (is_spooled && found->second.is_whole) return true;
    bytes = saturating_plus(bytes, std::max<std::int64_t>(0, item.bytes - (is_spooled ? found->second.done_bytes : 0)));
    return false;
  });
  return {std::move(checkpoint), bytes};
}

bool is_cold_in_index(const db::CheckpointToScrub& checkpoint) {
  const std::int64_t mean_size = checkpoint.file_bytes / std::max<std::int64_t>(checkpoint.file_count, 1);
  return storage::is_cold_class(checkpoint.storage_class, mean_size, checkpoint.saved_at);
}

}  // namespace

Plan make_plan(db::Connection& index, const Selection& selection, const SpooledItems& spooled) {
  Plan plan;
  bool is_full = false;
  for (db::CheckpointToScrub& wanted : db::load_checkpoints_to_scrub(index, selection.scope, selection.only_latest,
                                                                     again_before_ns(selection.again_seconds))) {
    // A checkpoint's shard must not depend on other checkpoints, since the index may change between two shards' starts.
    if (selection.shard && hash_of(wanted.location).low % selection.shard->count != selection.shard->index) continue;
    PlannedCheckpoint next = without_spooled(std::move(wanted), spooled);
    if (next.items.empty()) continue;
    const std::int64_t room = selection.max_bytes ? *selection.max_bytes - plan.bytes : INT64_MAX;
    OnStorage found = !selection.reads_cold && is_cold_in_index(next) ? OnStorage::cold : OnStorage::as_indexed;
    if (found != OnStorage::cold && selection.ask_storage && !is_full && room > 0) found = selection.ask_storage(next);
    if (found == OnStorage::changed) next.bytes = 0;
    if (found == OnStorage::cold) {
      plan.cold.push_back(std::move(next.location));
      continue;
    }
    if (is_full || (room == 0 && next.bytes > 0)) {
      is_full = true;
      ++plan.left_out;
      continue;
    }
    is_full = next.is_cut_short = next.bytes > room;
    next.bytes = std::min(next.bytes, room);
    plan.bytes = saturating_plus(plan.bytes, next.bytes);
    if (is_url(next.location)) plan.bucket_bytes = saturating_plus(plan.bucket_bytes, next.bytes);
    plan.checkpoints.push_back(std::move(next));
  }
  return plan;
}

}  // namespace ckptdb::scrub
