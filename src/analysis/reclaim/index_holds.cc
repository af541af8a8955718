#include "analysis/reclaim/index_holds.h"

#include <array>

#include "analysis/common/abandoned.h"
#include "db/queries/locations.h"
#include "db/roots.h"
#include "util/location.h"

namespace ckptdb::analysis {
namespace {

using model::Status;

bool has_no_step(const CheckpointRow& checkpoint, const HoldContext& /*context*/) { return !checkpoint.step; }

bool is_unreadable(const CheckpointRow& checkpoint, const HoldContext& /*context*/) {
  return checkpoint.status == Status::unreadable;
}

bool is_damaged_or_has_no_data(const CheckpointRow& checkpoint, const HoldContext& /*context*/) {
  return checkpoint.status != Status::complete && checkpoint.status != Status::incomplete;
}

bool was_written_recently(const CheckpointRow& checkpoint, const HoldContext& context) {
  return is_too_recent(checkpoint, checkpoint.written_at, context.request);
}

bool has_error(const CheckpointRow& checkpoint, const HoldContext& context) {
  return context.index.cached("SELECT 1 FROM problems WHERE checkpoint_id = ? AND severity = 'error'")
      .integer_for(checkpoint.id)
      .has_value();
}

bool is_unfinished_with_finished_item(const CheckpointRow& checkpoint, const HoldContext& context) {
  if (checkpoint.status != Status::incomplete) return false;
  return context.index.cached("SELECT 1 FROM items WHERE checkpoint_id = ? AND status != 'incomplete'")
      .integer_for(checkpoint.id)
      .has_value();
}

bool contains_root(const CheckpointRow& checkpoint, const HoldContext& context) {
  return db::has_root_within(context.index, checkpoint.location);
}

bool contains_checkpoint(const CheckpointRow& checkpoint, const HoldContext& context) {
  return db::has_checkpoint_below(context.index, checkpoint.location);
}

// `step_9/shard_0` looks like a step, but may be a part of `step_9`.
bool is_inside_checkpoint(const CheckpointRow& checkpoint, const HoldContext& context) {
  return db::indexed_checkpoint_around(context.index, checkpoint.run()).has_value();
}

bool contains_index(const CheckpointRow& checkpoint, const HoldContext& context) {
  return is_within(context.index_location, checkpoint.location);
}

struct HoldRule {
  bool (*applies)(const CheckpointRow&, const HoldContext&);
  Hold hold;
};

// The user is told of the first rule that applies.
constexpr std::array kHoldRules = std::to_array<HoldRule>({
    {has_no_step, Hold::no_step},
    {is_unreadable, Hold::unreadable},
    {is_damaged_or_has_no_data, Hold::damaged_or_no_data},
    {was_written_recently, Hold::recent},
    {has_error, Hold::unreadable},
    {is_unfinished_with_finished_item, Hold::has_finished_item},
    {contains_root, Hold::contains_root},
    {contains_checkpoint, Hold::contains_checkpoint},
    {is_inside_checkpoint, Hold::inside_checkpoint},
    {contains_index, Hold::contains_index},
});

}  // namespace

std::optional<Hold> first_hold_in_index(const CheckpointRow& checkpoint, const HoldContext& context) {
  for (const HoldRule& rule : kHoldRules) {
    if (rule.applies(checkpoint, context)) return rule.hold;
  }
  return std::nullopt;
}

bool is_too_recent(const CheckpointRow& checkpoint, std::int64_t written_at, const ReclaimRequest& request) {
  return is_recent(written_at, request.now, request.older_than_seconds.value_or(kRecentSeconds)) ||
         (checkpoint.status == Status::incomplete && !is_abandoned(written_at, request.now));
}

}  // namespace ckptdb::analysis
