#pragma once

#include <chrono>
#include <functional>
#include <mutex>
#include <optional>

#include "storage/http/client.h"
#include "util/result.h"

namespace ckptdb::http {

struct RetryPolicy {
  int attempts = 8;
  Duration timeout{10'000};  // See ClientOptions.
  bool server_may_start_late = false;

  // With CKPTDB_HTTP_ATTEMPTS and CKPTDB_HTTP_TIMEOUT. Throws Fatal for a bad value.
  static RetryPolicy from_environment();
};

// How one attempt at a request went wrong.
struct AttemptFailure {
  Error error;
  bool is_transient = false;
  Fault fault = Fault::none;
  Duration retry_after{0};  // What the server asked for.
};

// Empty if the attempt succeeded.
using Attempt = std::optional<AttemptFailure>;

// Describes a response that did not succeed. `error` is used unless the transfer itself failed.
AttemptFailure failure_of(const Response& response, Error error);

// Repeats requests to one server, with jittered exponential back-off. Once the server is plainly down it stops
// waiting, so that thousands of checkpoints do not each sit through the whole back-off. Any thread may use it.
class Retrier {
 public:
  explicit Retrier(RetryPolicy policy) : policy_(policy) {}

  Result<> run(const std::function<Attempt()>& attempt);

 private:
  std::optional<Error> outage_error();
  int attempts_allowed(const AttemptFailure& failure);
  void note_answer();
  void note_giving_up(const AttemptFailure& failure, std::chrono::nanoseconds last_attempt_took);

  const RetryPolicy policy_;
  std::mutex mutex_;  // Guards all below.
  bool has_answered_ = false;
  int give_ups_in_a_row_ = 0;
  std::optional<Error> outage_;
  std::chrono::nanoseconds outage_ends_{0};  // On the steady clock.
};

}  // namespace ckptdb::http
