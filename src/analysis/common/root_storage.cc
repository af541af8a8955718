#include "analysis/common/root_storage.h"

#include <fmt/format.h>

#include <algorithm>
#include <future>

#include "checkpoint/archives.h"
#include "checkpoint/locate.h"
#include "storage/archive/archive_source.h"
#include "storage/open/open.h"
#include "util/location.h"
#include "util/parallel/executor.h"

namespace ckptdb::analysis {

db::Root root_for_path(db::Connection* index, const std::string& location, const model::OptionChanges& choices) {
  db::Root root;
  for (db::Root& known : index != nullptr ? db::load_roots(*index) : std::vector<db::Root>()) {
    if (is_within(location, known.location)) root = std::move(known);
  }
  root.options = model::with_changes(model::for_named_path(std::move(root.options)), choices);
  return root;
}

std::unique_ptr<storage::Source> RootStorage::open(const db::Root& root, bool reads_cold) {
  return storage::open(
      root.location,
      {.follow_symlinks = root.options.follow_symlinks, .anonymous = root.options.anonymous, .reads_cold = reads_cold});
}

RootStorage::RootStorage(const db::Root& root, std::unique_ptr<storage::Source> opened)
    : source_(archive::with_archives(std::move(opened), root.options)),
      context_{source_.get(), root.location, root.options},
      layout_(root.options),
      is_remote_(source_->is_remote(root.location)) {
  if (!root.options.one_file_system) return;
  if (const Result<storage::Listing> top = source_->list(root.location)) context_.only_device = top->device;
}

Result<checkpoint::Survey> RootStorage::survey(const std::string& location) const {
  const std::shared_ptr<void> sweep = source_->expect_walk(location);
  return checkpoint::survey(CKPTDB_TRY(checkpoint::open_place(context_, location, layout_)), layout_);
}

Storages::Storages(db::Connection& index, bool reads_cold) : reads_cold_(reads_cold) {
  for (const db::Root& root : db::load_roots(index)) roots_.emplace(root.location, root);
}

const RootStorage& Storages::of(std::string_view location) {
  std::string_view root = location;
  for (; !is_root(root); root = parent_of(root)) {
    if (is_top(root)) throw Fatal(fmt::format("{} is in no root. Rebuild the index", location));
  }
  const std::scoped_lock lock(mutex_);
  return opened_.try_emplace(std::string(root), roots_.find(root)->second, reads_cold_).first->second;
}

std::vector<std::size_t> Storages::reading_order(const std::vector<std::string>& locations) {
  std::vector<std::size_t> order(locations.size());
  std::map<std::string, std::vector<std::pair<std::int64_t, std::size_t>>> members_by_tar;
  for (std::size_t i = 0; i < locations.size(); ++i) {
    order[i] = i;
    if (const auto position = checkpoint::stream_position_of(of(locations[i]).source(), locations[i]))
      members_by_tar[position->archive].emplace_back(position->offset, i);
  }
  for (const auto& [tar, members] : members_by_tar) {
    auto sorted = members;
    std::ranges::sort(sorted);
    for (std::size_t i = 0; i < members.size(); ++i) order[members[i].second] = sorted[i].second;
  }
  return order;
}

unsigned Storages::suitable_jobs() {
  const std::scoped_lock lock(mutex_);
  const bool waits = std::any_of(opened_.begin(), opened_.end(), [](auto& one) { return one.second.is_remote(); });
  return std::clamp(2 * parallel::usable_cores(), waits ? 32U : 4U, 64U);
}

void Workers::run(std::size_t count, unsigned jobs, const std::function<void(std::size_t)>& work,
                  const std::function<void()>& on_tick) {
  const auto add_all = [&] {
    for (std::size_t i = count; i-- > 0;) add([&work, i] { work(i); });
  };
  std::future<void> done = std::async(std::launch::async, [&] { executor_->run(parallel::make_task(add_all), jobs); });
  while (done.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready) on_tick();
  done.get();
}

void Workers::add(std::function<void()> more) { executor_->spawn(parallel::make_task(std::move(more))); }

}  // namespace ckptdb::analysis
