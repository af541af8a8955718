#include "analysis/reclaim/index_holds.h"

#include <algorithm>
#include <array>

#include "db/queries/files.h"
#include "db/update/roots.h"
#include "model/experiment.h"
#include "model/frameworks.h"
#include "model/health/run_facts.h"
#include "util/location.h"
#include "util/text.h"

namespace ckptdb::analysis {
namespace {

using model::Status;

bool was_not_rescanned(const Step& step, const HoldContext& /*context*/) { return !step.facts->extra_files; }

bool is_in_archive(const Step& step, const HoldContext& /*context*/) { return step.facts->is_in_archive; }

bool has_no_step(const Step& step, const HoldContext& /*context*/) { return !step.row->step; }

bool has_uncertain_step(const Step& step, const HoldContext& /*context*/) { return !step.facts->step_is_certain; }

// Many tools write zarr arrays, so they count as Orbax's only with metadata that lists the tree's leaves.
bool is_reclaimed_by_default(const Step& step) {
  if (step.facts->framework) return model::kReclaimedByDefault.has(*step.facts->framework);
  const auto is_theirs = [&](const db::ItemFacts& item) {
    return item.format == "msgpack" || (contains(item.format.value_or(""), "zarr") && !step.facts->lacks_tree_metadata);
  };
  return !step.facts->items.empty() && std::ranges::all_of(step.facts->items, is_theirs);
}

bool is_of_other_format(const Step& step, const HoldContext& /*context*/) {
  return !step.rules->all_formats && !is_reclaimed_by_default(step);
}

bool is_unreadable(const Step& step, const HoldContext& /*context*/) { return step.row->status == Status::unreadable; }

bool is_damaged_or_has_no_data(const Step& step, const HoldContext& /*context*/) {
  return step.row->status != Status::complete && step.row->status != Status::incomplete;
}

bool was_written_recently(const Step& step, const HoldContext& context) {
  return is_too_recent(step, step.row->written_at, context.now);
}

bool has_error(const Step& step, const HoldContext& /*context*/) { return step.facts->has_error; }

bool has_unread_logs(const Step& step, const HoldContext& /*context*/) { return step.facts->has_unread_logs; }

bool is_read_only(const Step& step, const HoldContext& /*context*/) { return step.facts->is_read_only; }

bool contains_root(const Step& step, const HoldContext& context) {
  return db::has_root_within(context.index, step.row->location);
}

bool contains_checkpoint(const Step& step, const HoldContext& context) {
  return db::has_checkpoint_below(context.index, step.row->location);
}

// `step_9/shard_0` looks like a step, but may be part of `step_9`. A final model at the top of a run also encloses
// steps, but those are not held if their steps are certain.
bool is_inside_checkpoint(const Step& step, const HoldContext& context) {
  const std::string_view run = step.row->run();
  const std::optional<std::string> around = db::indexed_checkpoint_around(context.index, run);
  if (!around) return false;
  const bool is_final_model = around == run || around == model::experiment_of(run, *around);
  return !is_final_model || !step.facts->step_is_certain;
}

bool contains_index(const Step& step, const HoldContext& context) {
  return is_within(context.index_location, step.row->location);
}

struct HoldRule {
  bool (*applies)(const Step&, const HoldContext&);
  Hold hold;
};

// The user is told of the first rule that applies.
constexpr std::array kHoldRules = std::to_array<HoldRule>({
    {is_in_archive, Hold::in_archive},
    {is_unreadable, Hold::unreadable},
    {was_not_rescanned, Hold::not_rescanned},
    {has_no_step, Hold::no_step},
    {is_damaged_or_has_no_data, Hold::damaged_or_no_data},
    {is_inside_checkpoint, Hold::inside_checkpoint},
    {has_uncertain_step, Hold::uncertain_step},
    {is_of_other_format, Hold::other_format},
    {was_written_recently, Hold::recent},
    {has_error, Hold::unreadable},
    {has_unread_logs, Hold::unread_logs},
    {is_read_only, Hold::read_only},
    {contains_root, Hold::contains_root},
    {contains_checkpoint, Hold::contains_checkpoint},
    {contains_index, Hold::contains_index},
});

}  // namespace

std::optional<Hold> first_hold_in_index(const Step& step, const HoldContext& context) {
  for (const HoldRule& rule : kHoldRules) {
    if (rule.applies(step, context)) return rule.hold;
  }
  return std::nullopt;
}

bool is_too_recent(const Step& step, std::int64_t written_at, std::int64_t now) {
  return model::is_recent(written_at, now, step.rules->older_than_seconds.value_or(model::kRecentSeconds)) ||
         (step.row->status == Status::incomplete && !model::is_abandoned(written_at, now));
}

}  // namespace ckptdb::analysis
