#include "scan/scrub/checkpoint_job.h"

#include <algorithm>

#include "checkpoint/second_look.h"
#include "model/problem_codes.h"
#include "util/location.h"

namespace ckptdb::scrub {
namespace {

std::int64_t bytes_of_tensor(const model::Item& item, std::size_t position) {
  const Amount stored = position < item.stored_bytes.size() ? item.stored_bytes[position] : std::nullopt;
  return stored.value_or(item.tree->type_of(item.tree->leaves[position]).logical_bytes.value_or(0));
}

// A missing step is normal, since checkpoint managers delete old ones. A missing run may mean an unmounted disk.
bool is_storage_present(const PlannedCheckpoint& missing, const analysis::RootStorage& storage) {
  const Result<storage::Listing> run = storage.source().list_again(std::string(parent_of(missing.location)));
  if (run && !run->entries.empty()) return true;
  // An empty root is never trusted, as in a scan.
  if (parent_of(missing.location) == storage.root()) return false;
  // A run that lost its only step has changed since it was indexed. An unmounted mount point has not.
  if (run) return run->changed_ns / kNanosecondsPerSecond >= missing.first_seen_at;
  if (storage.source().traits().has_directories || run.error().cause != Cause::missing) return false;
  // A prefix vanishes with its last key, and nothing is mounted in a bucket.
  const Result<storage::Listing> root = storage.source().list_again(storage.root());
  return root && !root->entries.empty();
}

}  // namespace

void Budget::count_bytes(std::int64_t bytes) {
  constexpr std::int64_t kTenthOfSecond = kNanosecondsPerSecond / 10;
  read_bytes_ += bytes;
  if (!bytes_per_second_) return;
  // Idle time earns at most 0.1 s of credit, so that no burst of reads follows a pause.
  const std::int64_t cost_ns = bytes * kNanosecondsPerSecond / *bytes_per_second_;
  const std::int64_t earliest = steady_nanoseconds() - kTenthOfSecond;
  std::int64_t before = paid_until_ns_;
  while (!paid_until_ns_.compare_exchange_weak(before, std::max(before, earliest) + cost_ns)) {
  }
  const std::int64_t until = std::max(before, earliest) + cost_ns;
  while (!is_spent() && steady_nanoseconds() < until)
    sleep_nanoseconds(std::min(kTenthOfSecond, until - steady_nanoseconds()));
}

analysis::ValueRequest CheckpointJob::request(const checkpoint::Survey& survey, const analysis::RootStorage& storage) {
  surveyed_file_count_ = survey.tally.files.count;
  return {
      .wants_item = [this](const model::Item& item) { return wants_item(item); },
      .wants_tensor = [this](const model::Item& item, std::size_t position) { return wants_tensor(item, position); },
      .finishes_item =
          [this](const model::Item& item) {
            const std::scoped_lock lock(mutex_);
            return !cut_items_.contains(item.location);
          },
      .should_stop = [this] { return budget_.is_spent(); },
      .on_bytes =
          [this](std::int64_t bytes) {
            read_bytes_ += bytes;
            budget_.count_bytes(bytes);
          },
      .is_remote = storage.is_remote()};
}

bool CheckpointJob::wants_item(const model::Item& item) const {
  const auto planned = std::ranges::find(planned_.items, item.location, &db::ItemToScrub::location);
  return planned != planned_.items.end() && (!planned->stamp || planned->stamp == item.stamp);
}

bool CheckpointJob::wants_tensor(const model::Item& item, std::size_t position) {
  const auto part = earlier_.find(item.location);
  if (part != earlier_.end() && part->second.stamp == item.stamp &&
      part->second.keys.contains(item.tree->leaves[position].keys))
    return false;
  if (!planned_.is_cut_short) return true;
  const std::scoped_lock lock(mutex_);
  const std::int64_t total = saturating_plus(admitted_bytes_, bytes_of_tensor(item, position));
  if (!std::exchange(owes_tensor_, false) && total > planned_.bytes) {
    cut_items_.insert(item.location);
    return false;
  }
  admitted_bytes_ = total;
  return true;
}

void CheckpointJob::fail_with(model::Problem problem) {
  outcome_.state = State::unreadable;
  outcome_.unread.push_back(std::move(problem));
}

void CheckpointJob::explain_absence(const analysis::RootStorage& storage) {
  outcome_.state = State::gone;
  if (surveyed_file_count_ || is_storage_present(planned_, storage)) return;
  fail_with(model::make_problem(model::Code::run_gone, planned_.location,
                                "Its run is missing or empty. Is it mounted? If it was deleted, run `ckptdb index`."));
}

// The location no longer holds a checkpoint. That is damage only if all its files are still there, and at rest.
void CheckpointJob::explain_leftovers(const Error& error, const analysis::RootStorage& storage) {
  const auto left = checkpoint::files_left_at(storage.source(), planned_.location);
  if (!left) return fail_with(model::to_problem(left.error()));
  const auto has_files = [&](const db::ItemToScrub& item) {
    return std::ranges::any_of(*left, [&](const auto& file) { return is_within(file.location, item.location); });
  };
  if (std::ssize(*left) < planned_.file_count || !std::ranges::all_of(planned_.items, has_files)) {
    outcome_.state = State::gone;
    return;
  }
  // A writer may have finished since the file was found empty.
  if (checkpoint::are_leftovers_changing(storage.source(), planned_.location, *left, storage.layout()) ||
      storage.survey(planned_.location)) {
    outcome_.state = State::changed;
    return;
  }
  fail_with(model::to_problem(error));
}

void CheckpointJob::explain_failure(const Error& error, const analysis::RootStorage& storage) {
  if (error.cause == Cause::missing) return explain_absence(storage);
  if (error.cause == Cause::unsupported) return explain_leftovers(error, storage);
  if (error.cause != Cause::changed) return fail_with(model::to_problem(error));
  const Result<checkpoint::Survey> now = storage.survey(planned_.location);
  if (!now && now.error().cause == Cause::unsupported) return explain_leftovers(now.error(), storage);
  const bool has_lost_files = now ? now->tally.files.count < planned_.file_count : now.error().cause == Cause::missing;
  outcome_.state = has_lost_files ? State::gone : State::changed;
}

std::vector<ItemToSave> CheckpointJob::finish(analysis::CheckpointRead read, const analysis::RootStorage& storage) {
  outcome_.read_bytes = read_bytes_;
  if (!read) {
    explain_failure(read.error(), storage);
    return {};
  }
  // An item's own files may be as they were indexed, while a deletion has taken another file that it needs.
  const bool has_lost_files = surveyed_file_count_ < planned_.file_count;
  if (has_lost_files) std::erase_if(*read, [](const auto& one) { return one.item.status == model::Status::damaged; });
  outcome_.fault = analysis::first_value_fault(*read);
  outcome_.state = State::read;
  if (read->size() < planned_.items.size()) outcome_.state = has_lost_files ? State::gone : State::changed;
  std::vector<ItemToSave> items;
  for (analysis::ItemRead& one : *read) {
    // A damaged item counts as done. Its corrupt tensors would otherwise use up the budget of every later scrub.
    const bool is_whole =
        (one.values.fault && one.unread.empty()) || (!one.was_interrupted && !cut_items_.contains(one.item.location));
    if (!is_whole)
      outcome_.state = std::max(outcome_.state, one.unread.empty() ? State::partly_read : State::unreadable);
    outcome_.unread.insert(outcome_.unread.end(), one.unread.begin(), one.unread.end());
    std::int64_t done_bytes = 0;
    for (const std::size_t position : one.positions)
      done_bytes = saturating_plus(done_bytes, bytes_of_tensor(one.item, position));
    if (is_whole || !one.positions.empty()) items.push_back({std::move(one.values), is_whole, done_bytes});
  }
  return items;
}

}  // namespace ckptdb::scrub
