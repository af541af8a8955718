#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "checkpoint/survey.h"
#include "db/update/roots.h"
#include "util/parallel/executor.h"

// Gives commands access to the storage of indexed roots, and workers to read it with.
namespace ckptdb::analysis {

// The indexed root that contains `location`, with its options as changed by `choices`. Its location is empty if no root
// contains the path. `index` may be null.
db::Root root_for_path(db::Connection* index, const std::string& location, const model::OptionChanges& choices);

// A root's storage, opened with the options of its last scan. It is thread-safe.
class RootStorage {
 public:
  // See storage::SourceOptions for `reads_cold`.
  explicit RootStorage(const db::Root& root, bool reads_cold = true) : RootStorage(root, open(root, reads_cold)) {}

  // For a caller that wraps the result of open().
  RootStorage(const db::Root& root, std::unique_ptr<storage::Source> opened);
  static std::unique_ptr<storage::Source> open(const db::Root& root, bool reads_cold = true);

  // Lists the checkpoint that starts at `location`. Fails with Cause::unsupported if something else is there.
  [[nodiscard]] Result<checkpoint::Survey> survey(const std::string& location) const;

  [[nodiscard]] storage::Source& source() const { return *source_; }
  [[nodiscard]] const storage::RootContext& context() const { return context_; }
  [[nodiscard]] const std::string& root() const { return context_.root; }
  [[nodiscard]] const checkpoint::Layout& layout() const { return layout_; }
  [[nodiscard]] bool is_remote() const { return is_remote_; }

 private:
  std::unique_ptr<storage::Source> source_;
  storage::RootContext context_;
  checkpoint::Layout layout_;
  bool is_remote_;
};

// Opens each root when it is first needed. It is thread-safe.
class Storages {
 public:
  explicit Storages(db::Connection& index, bool reads_cold = true);

  // `location` must be in a root.
  const RootStorage& of(std::string_view location);

  [[nodiscard]] bool is_root(std::string_view location) const { return roots_.contains(location); }

  // The numbers of `locations` in the order in which to read them. Only those in one compressed tar change places.
  std::vector<std::size_t> reading_order(const std::vector<std::string>& locations);

  // How many threads suit the roots opened so far.
  [[nodiscard]] unsigned suitable_jobs();

 private:
  bool reads_cold_;
  std::map<std::string, db::Root, std::less<>> roots_;
  std::mutex mutex_;  // Guards opened_.
  std::map<std::string, RootStorage, std::less<>> opened_;
};

// Runs work in parallel. The work may block, and may add more work.
class Workers {
 public:
  // Without an executor, the work runs on oneTBB.
  explicit Workers(parallel::Executor* executor = nullptr) : executor_(executor != nullptr ? executor : tbb_.get()) {}

  // Calls `work` with each number below `count`, and waits for those calls and all work that they add(). Meanwhile the
  // calling thread calls `on_tick` ten times a second.
  void run(std::size_t count, unsigned jobs, const std::function<void(std::size_t)>& work,
           const std::function<void()>& on_tick);

  // Call this only from inside `work`.
  void add(std::function<void()> more);

 private:
  std::unique_ptr<parallel::Executor> tbb_ = parallel::make_tbb_executor();
  parallel::Executor* executor_;
};

}  // namespace ckptdb::analysis
