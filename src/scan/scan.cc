#include "scan/scan.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <future>
#include <memory>
#include <thread>
#include <utility>

#include "checkpoint/survey.h"
#include "db/queries/files.h"
#include "db/update/update.h"
#include "db/writers/writer.h"
#include "scan/crawl/crawler.h"
#include "scan/reconcile.h"
#include "scan/scopes.h"
#include "scan/shard_recorder.h"
#include "storage/archive/compressed_tar.h"
#include "storage/disk_space.h"
#include "storage/watchdog.h"
#include "util/clock.h"
#include "util/limits.h"
#include "util/location.h"
#include "util/memory_gate.h"
#include "util/parallel/executor.h"
#include "util/text.h"

namespace ckptdb::scan {
namespace {

// All that a crawl's threads use. They share ownership of it, so that a hung crawl can be abandoned.
struct CrawlState {
  std::shared_ptr<storage::Source> source;
  storage::RootContext context;
  db::Known known;
  std::unique_ptr<parallel::Executor> own_executor = parallel::make_tbb_executor();
  RecordQueue records{4 * limits::kMiB};
  Progress progress{};
  std::atomic<bool> stop = false;
};

// A crawl on other threads. It closes the queue of records when it is done.
class RunningCrawl {
 public:
  // `job` must refer only to `state`, and to what outlives every crawl.
  RunningCrawl(std::shared_ptr<CrawlState> state, Crawl job, storage::Watchdog& watchdog);

  // Stops the crawl, and waits for it unless it hangs.
  ~RunningCrawl();
  RunningCrawl(const RunningCrawl&) = delete;
  RunningCrawl& operator=(const RunningCrawl&) = delete;

  [[nodiscard]] bool has_hung() { return has_hung_ = has_hung_ || watchdog_.poll(); }

  // Call it once the queue is closed. It throws what the crawl threw.
  Gaps finish() { return gaps_.get(); }

 private:
  std::shared_ptr<CrawlState> state_;
  storage::Watchdog& watchdog_;
  std::future<Gaps> gaps_;
  std::thread thread_;
  bool has_hung_ = false;
};

RunningCrawl::RunningCrawl(std::shared_ptr<CrawlState> state, Crawl job, storage::Watchdog& watchdog)
    : state_(std::move(state)), watchdog_(watchdog) {
  std::packaged_task<Gaps()> task([job = std::move(job)] { return crawl(job); });
  gaps_ = task.get_future();
  thread_ = std::thread([state = state_, task = std::move(task)]() mutable {
    task();
    state->records.close();
  });
}

RunningCrawl::~RunningCrawl() {
  state_->stop = true;
  state_->records.close();
  while (gaps_.valid() && !has_hung()) {
    if (gaps_.wait_for(std::chrono::milliseconds(100)) == std::future_status::ready) break;
  }
  if (has_hung_) {
    thread_.detach();
    MemoryGate::forget_holders();
    archive::Turn::forget_holder();
  } else {
    thread_.join();
  }
}

// Identifies a command, so that saved progress is resumed only by the same command.
std::string identify(const Request& request) {
  Hasher hasher;
  hasher.add(checkpoint::reader_versions()).add(model::encode(request.options));
  for (const std::string& root : request.roots) hasher.add(root);
  if (const auto& shard = request.shard) hasher.add(shard->index).add(shard->count).add(shard->depth);
  return short_hex(hasher.finish());
}

// The path as typed is tried first, because a root that has moved often leaves a symlink to its new place.
std::string find_root(db::Connection& index, const std::string& typed) {
  const std::string resolved = resolve_location(typed);
  for (const std::string& location : {location_as_typed(typed), resolved}) {
    if (db::was_ever_scanned(index, location)) return location;
  }
  std::vector<std::string> roots;
  for (const db::Root& known : db::load_roots(index)) roots.push_back(known.location);
  throw Fatal(fmt::format("{} is not a root of this index. Its roots: {}", resolved,
                          roots.empty() ? "none" : joined(roots, ", ")));
}

Request with_resolved_roots(Request request, storage::Watchdog& watchdog) {
  request.roots = resolve_roots(request.roots, watchdog);
  return request;
}

// Whether to record a failed scan. A mistyped path is no fault of the archive, and a shard is useless without its root.
bool is_worth_recording(db::Update& update, const db::ScanRecord& failed) {
  db::Connection& index = update.connection();
  if (update.is_rebuild() || !db::is_whole_index(index)) return false;
  return db::is_root(index, failed.scope) || db::has_checkpoint_within(index, failed.scope);
}

void copy_counts(const Progress& from, Progress& to) {
  to.checkpoints = from.checkpoints.load();
  to.checkpoints_read = from.checkpoints_read.load();
  to.bytes = from.bytes.load();
}

class Scanner {
 public:
  Scanner(const Request& request, const Environment& environment)
      : environment_(environment),
        watchdog_(std::make_shared<storage::Watchdog>(request.timeout_seconds,
                                                      [this](const std::string& location) { report_wait(location); })),
        request_(with_resolved_roots(request, *watchdog_)),
        update_(request.index_file, identify(request_), request.update),
        index_(update_.connection()),
        save_every_seconds_(environment.first_save_seconds) {
    lock_ = &update_.lock();
  }

  Outcome run() {
    if (request_.shard) {
      recorder_ = std::make_unique<ShardRecorder>(update_, request_, *request_.shard);
    } else {
      db::require_whole_index(index_, request_.index_file);
    }
    const std::vector<Scope> scopes = plan_scopes(index_, request_, environment_, watchdog_);
    for (const db::Root& root : db::load_roots(index_)) all_roots_.push_back(root.location);
    for (const Scope& scope : scopes) all_roots_.push_back(scope.root.location);

    Outcome outcome{.resumed = update_.resumed()};
    std::vector<Reconciliation> reconciliations;
    for (const Scope& scope : scopes) {
      reconciliations.push_back(scan_scope(scope));
      if (const auto made = scope.source->requests()) {
        const storage::Requests before = outcome.requests.value_or(storage::Requests{});
        outcome.requests = {before.lists + made->lists, before.gets + made->gets};
      }
    }
    if (recorder_) recorder_->save();
    outcome = publish(update_, reconciliations, found_changes_, std::move(outcome));
    if (recorder_) recorder_->mark_as_finished();
    return outcome;
  }

 private:
  void report_wait(const std::string& location) {
    if (lock_ != nullptr) lock_->set_note("It has had to wait for " + location);
    if (environment_.on_waiting) environment_.on_waiting(location);
  }

  Reconciliation scan_scope(const Scope& scope) {
    const Stopwatch stopwatch;
    const db::ScanRecord record{scope.root.location, scope.location, unix_nanoseconds()};
    if (recorder_) recorder_->begin(scope.root);
    // At most one hung crawl is abandoned. The retry keeps the rows stored so far, and its storage calls time out.
    std::optional<Reconciliation> reconciliation;
    while (!reconciliation) reconciliation = try_to_scan(scope, record);
    reconciliation->scan.seconds = stopwatch.seconds();
    const auto measure = [root = scope.root.location] { return storage::disk_space_at(root); };
    if (const auto space = watchdog_->hand_over(scope.root.location, measure)) reconciliation->scan.space = *space;
    return std::move(*reconciliation);
  }

  // Returns nothing if the crawl hung.
  std::optional<Reconciliation> try_to_scan(const Scope& scope, const db::ScanRecord& record) {
    const std::shared_ptr<CrawlState> state(new CrawlState{
        scope.source,
        {scope.source.get(), scope.root.location, scope.root.options, std::nullopt, update_.own_files()},
        db::load_known(index_, scope.root.location, scope.location, request_.full ? update_.serial() : 0)});
    if (scope.root.options.follow_symlinks) add_followed_links(index_, scope.location, *scope.source, state->known);
    if (!request_.also_read.empty()) state->known.readings.experiment_above_scope = request_.also_read;
    if (recorder_) state->context.hidden_files.push_back(recorder_->marker());

    const Result<> ready = check_scope(scope, state->known, state->context);
    if (ready) return crawl_and_reconcile(scope, state, record);
    if (recorder_) recorder_->note_failure(ready.error(), state->known);
    return reconcile_failure(record, ready.error());
  }

  Result<> check_scope(const Scope& scope, const db::Known& known, storage::RootContext& context) const {
    storage::Source& source = *scope.source;
    const bool held_checkpoints = known.checkpoints.size() > 0;
    const Result<storage::Entry> entry = source.stat(scope.location);
    if (!entry && entry.error().cause == Cause::missing) {
      if (held_checkpoints) return request_.allow_empty ? Result<>() : require_not_emptied(source, scope.location);
      if (request_.allow_empty && (scope.is_known || request_.shard)) return {};
    }
    if (!entry) return fail(entry.error());
    if (scope.root.options.one_file_system && entry->kind == storage::Kind::directory) {
      context.only_device = CKPTDB_TRY(source.list(scope.root.location)).device;
    }
    return {};
  }

  std::optional<Reconciliation> crawl_and_reconcile(const Scope& scope, const std::shared_ptr<CrawlState>& state,
                                                    db::ScanRecord record) {
    const std::int64_t root_id = db::register_root(index_, scope.root);
    db::Writer writer(index_, root_id, update_.serial(), record.started_ns / kNanosecondsPerSecond);
    copy_counts(progress_, state->progress);
    std::optional<Gaps> found = crawl_into(writer, scope, state);
    if (!found) return std::nullopt;
    Gaps& gaps = *found;
    const db::Known& known = state->known;
    record.seen = state->progress.checkpoints - progress_.checkpoints;
    copy_counts(state->progress, progress_);
    if (recorder_) recorder_->note_crawl(gaps, known);
    const auto check_anchor = [&, empty = gaps.empty_anchors](const std::string& anchor) -> Result<> {
      if (request_.allow_empty) return {};
      if (std::count(empty.begin(), empty.end(), anchor) > 0) return fail(emptied(anchor, true));
      return require_not_emptied(*scope.source, anchor);
    };
    Reconciliation reconciliation = reconcile(index_, record, known, std::move(gaps), scope.root, check_anchor);
    if (reconciliation.scan.status == db::ScanStatus::failed && !scope.is_known) db::unregister_root(index_, root_id);
    return reconciliation;
  }

  // Sets the number of threads to start with, and returns the number that it may grow to.
  unsigned choose_threads(const Scope& scope, parallel::Executor& executor) {
    growing_threads_.reset();
    unsigned most = request_.jobs > 0 ? request_.jobs : parallel::ThreadCount::kOnNetwork;
    unsigned at_first = most;
    if (request_.jobs == 0 && !watchdog_->has_seen_hang() && !scope.source->is_remote(scope.location)) {
      at_first = std::min(parallel::usable_cores(), most);
      most = std::max(at_first, parallel::ThreadCount::kMostOnDisk);
      growing_threads_.emplace(at_first, parallel::Usage::now());
    }
    executor.limit_threads(at_first);
    return most;
  }

  // The crawl runs on other threads, and only the calling thread writes to the index.
  std::optional<Gaps> crawl_into(db::Writer& writer, const Scope& scope, const std::shared_ptr<CrawlState>& state) {
    const bool uses_given = environment_.executor != nullptr && !watchdog_->has_seen_hang();
    parallel::Executor& executor = uses_given ? *environment_.executor : *state->own_executor;
    // Only symlinks can lead into other roots, and there may be thousands of those.
    std::vector<std::string> other_roots;
    if (scope.root.options.follow_symlinks) other_roots = all_roots_;
    RunningCrawl running(state,
                         {state->context, scope.location, state->known, request_.shard, std::move(other_roots),
                          choose_threads(scope, executor), executor, state->records, state->progress, state->stop},
                         *watchdog_);
    while (const auto batch = state->records.take(std::chrono::milliseconds(100))) {
      write(writer, *batch);
      if (growing_threads_) executor.limit_threads(growing_threads_->update(parallel::Usage::now()));
      if (environment_.on_progress) environment_.on_progress(state->progress);
      if (environment_.should_stop()) break;
      if (running.has_hung()) return std::nullopt;
      if (since_save_.seconds() >= save_every_seconds_) save_progress();
    }
    if (!environment_.should_stop()) return running.finish();
    save_progress();
    throw Stopped();
  }

  void write(db::Writer& writer, const std::vector<model::Record>& batch) {
    for (const model::Record& found : batch) {
      if (recorder_) recorder_->note(found);
      writer.put(found);
    }
    found_changes_ |= !batch.empty();
    has_unsaved_ |= !batch.empty();
  }

  // Saves are spaced so that they take about a fortieth of the time.
  void save_progress() {
    if (!std::exchange(has_unsaved_, false)) return;
    const Stopwatch saving;
    update_.save_progress();
    save_every_seconds_ = environment_.first_save_seconds * std::clamp(40 * saving.seconds(), 1.0, 120.0);
    since_save_ = {};
  }

  const Environment& environment_;
  db::Lock* lock_ = nullptr;  // Null while the roots are resolved.
  std::shared_ptr<storage::Watchdog> watchdog_;
  const Request request_;
  db::Update update_;
  db::Connection& index_;
  std::optional<parallel::ThreadCount> growing_threads_;
  std::unique_ptr<ShardRecorder> recorder_;  // Null unless this is a shard.
  std::vector<std::string> all_roots_;
  Progress progress_;  // The totals of the finished scopes.
  Stopwatch since_save_;
  double save_every_seconds_;
  bool has_unsaved_ = false;
  bool found_changes_ = false;
};

}  // namespace

Outcome publish(db::Update& update, const std::vector<Reconciliation>& reconciliations, bool found_changes,
                Outcome outcome) {
  std::vector<std::string> failures;
  for (const Reconciliation& reconciliation : reconciliations) {
    outcome.saw_everything &= reconciliation.scan.status == db::ScanStatus::ok;
    if (reconciliation.scan.status != db::ScanStatus::failed) continue;
    failures.push_back(fmt::format("{}: {}", reconciliation.scan.scope, reconciliation.problems.front().message));
  }
  const bool all_failed = failures.size() == reconciliations.size();
  if (found_changes) update.flush_ahead();
  for (const Reconciliation& reconciliation : reconciliations) {
    if (all_failed && !is_worth_recording(update, reconciliation.scan)) continue;
    const auto is_reading = [](const auto& row) { return row.first == db::Table::reading; };
    found_changes |=
        !reconciliation.removed_checkpoints.empty() || std::ranges::any_of(reconciliation.removed_rows, is_reading);
    outcome.scan_ids.push_back(apply(update.connection(), reconciliation, update.serial()));
  }
  if (!outcome.scan_ids.empty()) {
    if (found_changes || update.resumed()) db::drop_unused_rows(update.connection());
    update.publish(reconciliations.front().scan.started_ns / kNanosecondsPerSecond);
  }
  if (all_failed) throw Fatal(joined(failures, "\n"));
  outcome.notes = update.notes();
  return outcome;
}

Outcome update_index(const Request& request, const Environment& environment) {
  if (request.roots.empty()) throw Fatal("name at least one directory or bucket to index");
  check_options(request.options);
  return Scanner(request, environment).run();
}

void forget(const std::string& index_file, const std::string& root) {
  // Checked before the update starts, since an update discards the progress of an interrupted scan.
  const std::string location = find_root(*db::open_for_reading(index_file), root);
  db::Update update(index_file, "");
  db::require_whole_index(update.connection(), index_file);
  db::forget_root(update.connection(), location);
  db::drop_unused_rows(update.connection());
  update.publish();
}

}  // namespace ckptdb::scan
