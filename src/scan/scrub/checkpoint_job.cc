#include "scan/scrub/checkpoint_job.h"

#include <algorithm>

#include "model/problem_codes.h"
#include "util/location.h"

namespace ckptdb::scrub {
namespace {

std::int64_t bytes_of_tensor(const model::Item& item, std::size_t position) {
  const Amount stored = position < item.stored_bytes.size() ? item.stored_bytes[position] : std::nullopt;
  return stored.value_or(item.tree->type_of(item.tree->leaves[position]).logical_bytes.value_or(0));
}

}  // namespace

analysis::ValueRequest CheckpointJob::request(const analysis::RootStorage& storage) {
  return {
      .wants_item = [this](const model::Item& item) { return wants_item(item); },
      .wants_tensor = [this](const model::Item& item, std::size_t position) { return wants_tensor(item, position); },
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

// A missing step is normal, since checkpoint managers delete old ones. A missing run may mean an unmounted disk.
void CheckpointJob::explain_failure(const Error& error, const analysis::RootStorage& storage) {
  if (error.cause == Cause::changed) {
    outcome_.state = State::changed;
    return;
  }
  outcome_.state = State::unreadable;
  if (error.cause != Cause::missing) return outcome_.unread.push_back(model::to_problem(error));
  const Result<storage::Listing> run = storage.source().list_again(std::string(parent_of(planned_.location)));
  if (run && !run->entries.empty()) {
    outcome_.state = State::gone;
  } else {
    outcome_.unread.push_back(
        model::make_problem(model::Code::run_gone, planned_.location,
                            "Its run is missing or empty. Is it mounted? If it was deleted, run `ckptdb index`."));
  }
}

std::vector<ItemToSave> CheckpointJob::finish(analysis::CheckpointRead read, const analysis::RootStorage& storage) {
  outcome_.read_bytes = read_bytes_;
  if (!read) {
    explain_failure(read.error(), storage);
    return {};
  }
  outcome_.fault = analysis::first_value_fault(*read);
  outcome_.state = read->size() < planned_.items.size() ? State::changed : State::read;
  std::vector<ItemToSave> items;
  for (analysis::ItemRead& one : *read) {
    const bool is_whole = !one.was_interrupted && !cut_items_.contains(one.item.location);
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
