#include "storage/watchdog.h"

#include <algorithm>
#include <chrono>
#include <future>
#include <tuple>
#include <utility>

#include "util/location.h"

namespace ckptdb::storage {
namespace {

constexpr std::chrono::milliseconds kPollInterval{100};
constexpr std::int64_t kSecondsBeforeReport = 5;

// Each hang costs a thread and a wait. These bound the cost of a dead mount that has many directories.
constexpr std::int64_t kSecondsAfterFirstHang = 30;
constexpr std::ptrdiff_t kHangsPerDirectory = 32;
constexpr std::size_t kMostHelpers = 1024;

std::int64_t silent_seconds(const Activity& activity) { return activity.silent_nanoseconds() / kNanosecondsPerSecond; }

}  // namespace

Watchdog::Watch::Watch(Watchdog& watchdog, const std::string& location, Activity& activity, bool is_direct)
    : watchdog_(watchdog), location_(location), activity_(activity), is_direct_(is_direct) {
  Stripe& stripe = watchdog_.own_stripe();
  const std::scoped_lock lock(stripe.mutex);
  stripe.watches.push_back(this);
  Activity::current = &activity;
}

Watchdog::Watch::~Watch() {
  Activity::current = nullptr;
  Stripe& stripe = watchdog_.own_stripe();
  const std::scoped_lock lock(stripe.mutex);
  std::erase(stripe.watches, this);
}

Watchdog::Watchdog(std::int64_t limit_seconds, std::function<void(const std::string&)> on_waiting)
    : limit_seconds_(std::max<std::int64_t>(limit_seconds, 1)),
      on_waiting_(std::move(on_waiting)),
      helpers_(std::make_unique<parallel::ThreadPool>(kMostHelpers)) {}

Watchdog::~Watchdog() {
  if (has_seen_hang_) std::ignore = helpers_.release();  // Destroying the pool would wait for its hung threads.
}

Watchdog::Stripe& Watchdog::own_stripe() {
  static std::atomic<std::size_t> threads_so_far = 0;
  thread_local const std::size_t number = threads_so_far++;
  return stripes_[number % stripes_.size()];
}

bool Watchdog::is_overdue(const Activity& activity) const {
  return silent_seconds(activity) >=
         (has_seen_hang_ ? std::min(limit_seconds_, kSecondsAfterFirstHang) : limit_seconds_);
}

std::set<std::string> Watchdog::locations_of(const std::function<bool(const Watch&)>& is_wanted) {
  std::set<std::string> locations;
  for (Stripe& stripe : stripes_) {
    const std::scoped_lock lock(stripe.mutex);
    for (const Watch* watch : stripe.watches) {
      if (is_wanted(*watch)) locations.insert(watch->location_);
    }
  }
  return locations;
}

bool Watchdog::poll() {
  const auto is_slow = [](const Watch& watch) { return silent_seconds(watch.activity_) >= kSecondsBeforeReport; };
  for (const std::string& location : locations_of(is_slow)) {
    if (on_waiting_ && reported_.insert(location).second) on_waiting_(location);
  }
  const auto is_hung = [&](const Watch& watch) { return watch.is_direct_ && is_overdue(watch.activity_); };
  if (has_seen_hang_ || locations_of(is_hung).empty()) return false;
  // A process that was suspended finds all its calls overdue, so they get a moment more.
  std::this_thread::sleep_for(kPollInterval);
  const std::set<std::string> hung = locations_of(is_hung);
  for (const std::string& location : hung) give_up(location);
  return !hung.empty();
}

Result<> Watchdog::run_in_time(const std::string& location, std::function<void()> function) {
  CKPTDB_TRY(require_not_given_up(location));
  const auto activity = std::make_shared<Activity>();
  const auto task = std::make_shared<std::packaged_task<void()>>(std::move(function));
  std::future<void> done = task->get_future();
  const Watch watch(*this, location, *activity, false);
  helpers_->submit([activity, task] {
    Activity::current = activity.get();
    (*task)();
  });
  for (bool was_overdue = false; done.wait_for(kPollInterval) != std::future_status::ready;) {
    if (std::this_thread::get_id() == poller_) poll();
    if (std::exchange(was_overdue, is_overdue(*activity))) give_up(location);
    CKPTDB_TRY(require_not_given_up(location));
  }
  done.get();
  return {};
}

Result<> Watchdog::require_not_given_up(const std::string& location) {
  if (!has_seen_hang_) return {};
  const std::scoped_lock lock(mutex_);
  for (std::string_view part = location; !given_up_.contains(part); part = parent_of(part)) {
    if (is_top(part)) return {};
  }
  return fail(Cause::io, "Storage did not answer within the --timeout, so its mount may be hung", location);
}

void Watchdog::give_up(const std::string& location) {
  const std::scoped_lock lock(mutex_);
  has_seen_hang_ = true;
  given_up_.insert(location);
  hangs_.push_back(location);
  for (std::string_view directory = parent_of(location); !is_top(directory); directory = parent_of(directory)) {
    const auto is_inside = [&](const std::string& hang) { return is_within(hang, directory); };
    if (std::ranges::count_if(hangs_, is_inside) < kHangsPerDirectory) continue;
    given_up_.emplace(directory);
    std::erase_if(hangs_, is_inside);
    return;
  }
}

}  // namespace ckptdb::storage
