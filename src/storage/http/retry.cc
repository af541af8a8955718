#include "storage/http/retry.h"

#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "util/clock.h"
#include "util/environment.h"
#include "util/text.h"

namespace ckptdb::http {
namespace {

constexpr Duration kFirstPause{100};
constexpr Duration kLongestPause{10'000};
constexpr int kTimeoutsPerRequest = 4;      // The most time that one request may spend on failed attempts.
constexpr int kAttemptsIfNeverReached = 2;  // A server that has never been reached is probably a typing mistake.
constexpr int kGiveUpsThatMeanDown = 3;

std::chrono::nanoseconds steady_now() { return std::chrono::nanoseconds(steady_nanoseconds()); }

std::int64_t number_from_environment(const char* name, std::int64_t most, std::int64_t otherwise) {
  const std::string text = environment(name);
  if (text.empty()) return otherwise;
  const std::int64_t number = parse_digits(text).value_or(0);
  if (number < 1 || number > most) throw Fatal(fmt::format("{} must be a whole number from 1 to {}", name, most));
  return number;
}

Duration pause_after(int attempts_made, Duration retry_after) {
  thread_local std::minstd_rand random(std::random_device{}());
  const Duration longest = std::min(kFirstPause * (std::int64_t{1} << std::min(attempts_made - 1, 20)), kLongestPause);
  const Duration jitter(std::uniform_int_distribution<Duration::rep>(0, longest.count() / 2)(random));
  return std::max(longest / 2, retry_after) + jitter;
}

}  // namespace

RetryPolicy RetryPolicy::from_environment() {
  const RetryPolicy usual;
  return {
      .attempts = static_cast<int>(number_from_environment("CKPTDB_HTTP_ATTEMPTS", 100, usual.attempts)),
      .timeout = Duration(1000 * number_from_environment("CKPTDB_HTTP_TIMEOUT", 3600, usual.timeout.count() / 1000)),
  };
}

AttemptFailure failure_of(const Response& response, Error error) {
  if (response.fault != Fault::none) {
    return {.error = {Cause::io, "The request failed: " + response.fault_text},
            .is_transient = response.fault != Fault::permanent && response.fault != Fault::too_long,
            .fault = response.fault};
  }
  const std::int64_t seconds = parse_digits(response.header("retry-after")).value_or(0);
  return {.error = std::move(error),
          .is_transient = response.status == 408 || response.status == 429 || response.status / 100 == 5,
          .retry_after = Duration(1000 * std::min(seconds, kLongestPause.count() / 1000))};
}

Result<> Retrier::run(const std::function<Attempt()>& attempt) {
  std::chrono::nanoseconds spent_waiting_for_answers{};
  for (int made = 1;; ++made) {
    if (std::optional<Error> error = outage_error()) return fail(*std::move(error));
    const std::chrono::nanoseconds started = steady_now();
    Attempt failure = attempt();
    if (!failure || !failure->is_transient) {
      note_answer();
      return failure ? fail(std::move(failure->error)) : Result<>();
    }
    const std::chrono::nanoseconds took = steady_now() - started;
    spent_waiting_for_answers += took;
    if (made >= attempts_allowed(*failure) || spent_waiting_for_answers >= kTimeoutsPerRequest * policy_.timeout) {
      if (made > 1) failure->error.message += fmt::format(" (tried {} times)", made);
      note_giving_up(*failure, took);
      return fail(std::move(failure->error));
    }
    sleep_nanoseconds(std::chrono::nanoseconds(pause_after(made, failure->retry_after)).count());
  }
}

std::optional<Error> Retrier::outage_error() {
  const std::scoped_lock lock(mutex_);
  return steady_now() < outage_ends_ ? outage_ : std::nullopt;
}

int Retrier::attempts_allowed(const AttemptFailure& failure) {
  const std::scoped_lock lock(mutex_);
  if (give_ups_in_a_row_ >= kGiveUpsThatMeanDown) return 1;
  const bool seems_absent = failure.fault == Fault::unreachable && !has_answered_ && !policy_.server_may_start_late;
  return seems_absent ? std::min(policy_.attempts, kAttemptsIfNeverReached) : policy_.attempts;
}

void Retrier::note_answer() {
  const std::scoped_lock lock(mutex_);
  has_answered_ = true;
  give_ups_in_a_row_ = 0;
  outage_.reset();
}

void Retrier::note_giving_up(const AttemptFailure& failure, std::chrono::nanoseconds last_attempt_took) {
  const std::scoped_lock lock(mutex_);
  // A stall may be the fault of one object, unless the server has never answered.
  const bool blames_server = failure.fault == Fault::unreachable || (failure.fault == Fault::stalled && !has_answered_);
  give_ups_in_a_row_ = std::min(give_ups_in_a_row_ + (blames_server ? kGiveUpsThatMeanDown : 1), kGiveUpsThatMeanDown);
  // If even one attempt is slow to fail, we make no attempts for a while.
  if (give_ups_in_a_row_ == kGiveUpsThatMeanDown && last_attempt_took >= policy_.timeout / 2) {
    outage_ = failure.error;
    outage_ends_ = steady_now() + kTimeoutsPerRequest * policy_.timeout;
  }
}

}  // namespace ckptdb::http
