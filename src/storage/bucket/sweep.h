#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <set>

#include "storage/bucket/pager.h"
#include "storage/bucket/split.h"
#include "storage/bucket/spool.h"
#include "util/parallel/thread_pool.h"

namespace ckptdb::bucket {

// A flat listing of all the keys under a prefix, fetched in the background. It begins as one run of pages. A run that
// proves long is cut into parts while the pool has threads to spare, and those may be cut again.
class Sweep : public std::enable_shared_from_this<Sweep> {
 public:
  // Whether the keys under a prefix are unwanted. It is not called after cancel().
  using Skips = std::function<bool(std::string_view prefix)>;

  // `store` must outlive `pool`.
  static std::shared_ptr<Sweep> start(Store& store, parallel::ThreadPool& pool, std::string prefix, Skips skips);

  // Waits for the whole listing. Returns null if the prefix `directory` was skipped, or if the
  // store does not list in key order.
  Result<const Spool*> wait(std::string_view directory);

  // Makes no further request.
  void cancel();

  // Without `skips`, it follows page tokens only, and is never cut into parts.
  Sweep(Store& store, parallel::ThreadPool& pool, std::string prefix, Skips skips)
      : store_(store), pool_(pool), prefix_(std::move(prefix)), skips_(std::move(skips)) {}

 private:
  // The keys after `reached`, up to and including `end`.
  struct Part {
    Pager pager;  // Used by one task at a time, without the lock.
    std::string reached;
    std::string end;  // Empty for no end.
    std::size_t pages = 0;
    std::size_t pages_to_cut_at = 0;
    bool is_done = false;
  };
  using PartPointer = std::shared_ptr<Part>;

  [[nodiscard]] bool may_jump() const { return skips_ != nullptr; }

  // These take the lock.
  void begin();
  Result<bool> is_false_end(const Part& part, const Page& page);
  void fetch_page(const PartPointer& part);
  void scout(const PartPointer& part, const std::string& after, std::span<const Fork> forks);

  // These need it held.
  void spawn(std::function<void()> task);
  void start_part(std::string after, std::string end);
  void finish_part(Part& part);
  bool leave_if_unwanted(Part& part);
  [[nodiscard]] bool has_skipped(std::string_view prefix) const;
  void consider_cutting(const PartPointer& part, std::span<const Object> page);
  bool cut(Part& part, std::vector<std::string> cuts);
  [[nodiscard]] std::size_t extra_requests_left() const;
  void stop(Error error);

  Store& store_;
  parallel::ThreadPool& pool_;
  const std::string prefix_;
  const Skips skips_;

  std::mutex mutex_;  // Guards all below, and the parts.
  std::condition_variable finished_;
  Spool spool_;
  std::size_t unfinished_parts_ = 0;
  std::size_t pages_ = 0;
  std::size_t extra_requests_ = 0;
  std::map<std::string, std::string> bare_after_;  // For a directory, the key after which it has no cuts.
  std::set<std::string, std::less<>> skipped_;
  std::optional<Error> error_;
  bool is_unordered_ = false;
  std::shared_ptr<Sweep> successor_;  // Lists again by tokens alone, if the store ended a part too early.
};

}  // namespace ckptdb::bucket
