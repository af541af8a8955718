#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "analysis/values/value_reader.h"
#include "scan/scrub/scrub.h"
#include "util/checked.h"
#include "util/clock.h"

// A scrub's work on one checkpoint, and the budget that all such jobs share.
namespace ckptdb::scrub {

// Limits how long and how fast a scrub reads. Any thread may call any method.
class Budget {
 public:
  Budget(Amount max_seconds, Amount bytes_per_second, const std::atomic<bool>* stop)
      : max_seconds_(max_seconds), bytes_per_second_(bytes_per_second), stop_(stop) {}

  [[nodiscard]] bool is_spent() const { return is_cancelled_ || was_signalled() || is_out_of_time(); }
  [[nodiscard]] bool was_signalled() const { return stop_ != nullptr && *stop_; }
  [[nodiscard]] std::int64_t read_bytes() const { return read_bytes_; }

  void cancel() { is_cancelled_ = true; }

  // Sleeps as long as is needed to stay within `bytes_per_second`.
  void count_bytes(std::int64_t bytes);

 private:
  [[nodiscard]] bool is_out_of_time() const {
    return max_seconds_ && stopwatch_.seconds() >= static_cast<double>(*max_seconds_);
  }

  const Amount max_seconds_;
  const Amount bytes_per_second_;
  const std::atomic<bool>* stop_;
  const Stopwatch stopwatch_;
  std::atomic<bool> is_cancelled_ = false;
  std::atomic<std::int64_t> read_bytes_ = 0;
  std::atomic<std::int64_t> paid_until_ns_ = steady_nanoseconds();
};

// The tensors of an item that an earlier scrub has read.
struct EarlierPart {
  std::int64_t stamp;
  std::set<std::string, std::less<>> keys;
};
using EarlierParts = std::map<std::string, EarlierPart, std::less<>>;

struct ItemToSave {
  model::ItemValues values;
  bool is_whole;
  std::int64_t done_bytes;
};

// Decides what to read of one planned checkpoint, and what its reading amounts to.
class CheckpointJob {
 public:
  // With `owes_tensor`, the job reads one tensor even if it is over the budget, so that every scrub gets further.
  CheckpointJob(const PlannedCheckpoint& planned, bool owes_tensor, const EarlierParts& earlier, Budget& budget,
                CheckpointOutcome& outcome)
      : planned_(planned), earlier_(earlier), budget_(budget), outcome_(outcome), owes_tensor_(owes_tensor) {}

  // The job must outlive the reading.
  analysis::ValueRequest request(const checkpoint::Survey& survey, const analysis::RootStorage& storage);

  // Fills in the outcome, and returns the readings to save in the spool.
  std::vector<ItemToSave> finish(analysis::CheckpointRead read, const analysis::RootStorage& storage);

 private:
  [[nodiscard]] bool wants_item(const model::Item& item) const;
  bool wants_tensor(const model::Item& item, std::size_t position);
  void explain_failure(const Error& error, const analysis::RootStorage& storage);
  void explain_absence(const analysis::RootStorage& storage);
  void explain_leftovers(const Error& error, const analysis::RootStorage& storage);
  void fail_with(model::Problem problem);

  const PlannedCheckpoint& planned_;
  const EarlierParts& earlier_;
  Budget& budget_;
  CheckpointOutcome& outcome_;
  std::atomic<std::int64_t> read_bytes_ = 0;
  Amount surveyed_file_count_;

  std::mutex mutex_;  // Guards all below.
  bool owes_tensor_;
  std::int64_t admitted_bytes_ = 0;
  std::set<std::string> cut_items_;
};

}  // namespace ckptdb::scrub
