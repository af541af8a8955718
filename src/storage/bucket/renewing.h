#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "util/clock.h"
#include "util/result.h"

namespace ckptdb::bucket {

using Moment = std::chrono::system_clock::time_point;

inline Moment current_moment() {
  return Moment(std::chrono::floor<Moment::duration>(std::chrono::nanoseconds(unix_nanoseconds())));
}

// A credential that is fetched when first needed, and again shortly before it expires. Any thread may use it.
// T has a member `std::optional<Moment> expires_at`.
template <typename T>
class Renewing {
 public:
  using Pointer = std::shared_ptr<const T>;

  explicit Renewing(std::function<Result<T>()> fetch) : fetch_(std::move(fetch)) {}

  Result<Pointer> get() {
    const std::scoped_lock lock(mutex_);
    if (current_moment() >= renew_at_) renew();
    // A renewal that fails does no harm while the old credential lasts.
    if (error_ && (!current_ || current_moment() >= current_->expires_at.value_or(Moment::max()))) return fail(*error_);
    return current_;
  }

  // Says that the service no longer accepts this one. If many threads say so, it is renewed only once.
  void reject(const Pointer& credential) {
    const std::scoped_lock lock(mutex_);
    if (credential != current_) return;
    current_ = nullptr;
    renew_at_ = Moment::min();
  }

 private:
  static constexpr Moment::duration kMargin = std::chrono::minutes(5);
  static constexpr Moment::duration kPauseAfterFailure = std::chrono::seconds(15);

  void renew() {
    Result<T> fetched = fetch_();
    const Moment now = current_moment();
    renew_at_ = now + kPauseAfterFailure;
    error_ = fetched ? std::nullopt : std::optional(fetched.error());
    if (!fetched) return;
    current_ = std::make_shared<const T>(*std::move(fetched));
    if (!current_->expires_at) {
      renew_at_ = Moment::max();
    } else if (*current_->expires_at > now) {
      renew_at_ = *current_->expires_at - std::min(kMargin, (*current_->expires_at - now) / 2);
    }
  }

  const std::function<Result<T>()> fetch_;
  std::mutex mutex_;  // Guards all below.
  Pointer current_;
  std::optional<Error> error_;
  Moment renew_at_ = Moment::min();
};

}  // namespace ckptdb::bucket
