#include "scan/scan.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <future>

#include "checkpoint/version.h"
#include "db/update.h"
#include "db/writer.h"
#include "scan/reconcile.h"
#include "scan/scopes.h"
#include "scan/shard_recorder.h"
#include "util/clock.h"
#include "util/limits.h"
#include "util/location.h"
#include "util/parallel/thread_count.h"
#include "util/text.h"

namespace ckptdb::scan {
namespace {

// Identifies a command, so that saved progress is resumed only by the same command.
std::string identify(const Request& request) {
  Hasher hasher;
  hasher.add(checkpoint::reader_versions()).add(model::encode(request.options));
  for (const std::string& root : request.roots) hasher.add(resolve_location(root));
  if (const auto& shard = request.shard) hasher.add(shard->index).add(shard->count).add(shard->depth);
  return short_hex(hasher.finish());
}

// The path as typed is tried first, because a root that has moved often leaves a symlink to its new place.
std::string find_root(db::Connection& index, const std::string& typed) {
  const std::string resolved = resolve_location(typed);
  const std::string as_typed =
      is_url(typed) ? resolved
                    : std::string(parent_of((std::filesystem::absolute(typed) / "x").lexically_normal().native()));
  for (const std::string& location : {as_typed, resolved}) {
    if (db::was_ever_scanned(index, location)) return location;
  }
  std::vector<std::string> roots;
  for (const db::Root& known : db::load_roots(index)) roots.push_back(known.location);
  throw Fatal(fmt::format("{} is not a root of this index. Its roots: {}", resolved,
                          roots.empty() ? "none" : joined(roots, ", ")));
}

class Scanner {
 public:
  Scanner(const Request& request, const Environment& environment)
      : request_(request),
        environment_(environment),
        update_(request.index_file, identify(request)),
        index_(update_.connection()),
        save_every_seconds_(environment.first_save_seconds) {}

  Outcome run() {
    if (request_.shard) {
      recorder_ = std::make_unique<ShardRecorder>(update_, request_, *request_.shard);
    } else {
      db::require_whole_index(index_, request_.index_file);
    }
    const std::vector<Scope> scopes = plan_scopes(index_, request_, environment_);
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
  Reconciliation scan_scope(const Scope& scope) {
    const Stopwatch stopwatch;
    db::ScanRecord record{scope.root.location, scope.location, unix_nanoseconds()};
    db::Known known = db::load_known(index_, scope.location, request_.full ? update_.serial() : 0);
    if (scope.root.options.follow_symlinks) add_followed_links(index_, scope.location, *scope.source, known);
    storage::RootContext context{scope.source.get(), scope.root.location, scope.root.options, std::nullopt,
                                 update_.own_files()};
    if (recorder_) {
      context.hidden_files.push_back(recorder_->marker());
      recorder_->begin(scope.root);
    }

    const Result<> ready = check_scope(scope, known, context);
    if (recorder_ && !ready) recorder_->note_failure(ready.error(), known);
    Reconciliation reconciliation =
        ready ? crawl_and_reconcile(scope, context, known, record) : reconcile_failure(record, ready.error());
    reconciliation.scan.seconds = stopwatch.seconds();
    return reconciliation;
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

  Reconciliation crawl_and_reconcile(const Scope& scope, const storage::RootContext& context, db::Known& known,
                                     db::ScanRecord record) {
    const std::int64_t root_id = db::register_root(index_, scope.root);
    db::Writer writer(index_, root_id, update_.serial(), record.started_ns / kNanosecondsPerSecond);
    const std::int64_t seen_before = progress_.checkpoints;
    Gaps gaps = crawl_into(writer, scope, context, known);
    record.seen = progress_.checkpoints - seen_before;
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
  unsigned choose_threads(const Scope& scope) {
    growing_threads_.reset();
    unsigned most = request_.jobs > 0 ? request_.jobs : parallel::ThreadCount::kOnNetwork;
    unsigned at_first = most;
    if (request_.jobs == 0 && !scope.source->is_remote(scope.location)) {
      at_first = std::min(parallel::usable_cores(), most);
      most = std::max(at_first, parallel::ThreadCount::kMostOnDisk);
      growing_threads_.emplace(at_first, parallel::Usage::now());
    }
    executor_.limit_threads(at_first);
    return most;
  }

  // The crawl runs on other threads, and only the calling thread writes to the index.
  Gaps crawl_into(db::Writer& writer, const Scope& scope, const storage::RootContext& context, db::Known& known) {
    RecordQueue records(4 * limits::kMiB);
    std::atomic<bool> stop = false;
    const unsigned jobs = choose_threads(scope);
    const Crawl job{context, scope.location, known,   request_.shard, all_roots_,
                    jobs,    executor_,      records, progress_,      stop};
    std::future<Gaps> gaps = std::async(std::launch::async, [&] {
      const auto close = [](RecordQueue* queue) { queue->close(); };
      const std::unique_ptr<RecordQueue, decltype(close)> closer(&records);
      return crawl(job);
    });
    try {
      write_until_done(writer, records);
    } catch (...) {
      stop = true;
      records.close();
      throw;
    }
    return gaps.get();
  }

  void write_until_done(db::Writer& writer, RecordQueue& records) {
    while (const auto batch = records.take(std::chrono::milliseconds(100))) {
      for (const model::Record& found : *batch) {
        if (recorder_) recorder_->note(found);
        writer.put(found);
      }
      if (growing_threads_) executor_.limit_threads(growing_threads_->update(parallel::Usage::now()));
      found_changes_ |= !batch->empty();
      has_unsaved_ |= !batch->empty();
      if (environment_.on_progress) environment_.on_progress(progress_);
      if (environment_.should_stop()) break;
      if (since_save_.seconds() >= save_every_seconds_) save_progress();
    }
    if (!environment_.should_stop()) return;
    save_progress();
    throw Stopped();
  }

  // Saves are spaced so that they take about a twentieth of the time.
  void save_progress() {
    if (!std::exchange(has_unsaved_, false)) return;
    const Stopwatch saving;
    update_.save_progress();
    save_every_seconds_ = environment_.first_save_seconds * std::clamp(40 * saving.seconds(), 1.0, 120.0);
    since_save_ = {};
  }

  const Request& request_;
  const Environment& environment_;
  db::Update update_;
  db::Connection& index_;
  std::unique_ptr<parallel::Executor> tbb_ = parallel::make_tbb_executor();
  parallel::Executor& executor_ = environment_.executor != nullptr ? *environment_.executor : *tbb_;
  std::optional<parallel::ThreadCount> growing_threads_;
  std::unique_ptr<ShardRecorder> recorder_;  // Null unless this is a shard.
  std::vector<std::string> all_roots_;
  Progress progress_;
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
  if (failures.size() == reconciliations.size()) throw Fatal(joined(failures, "\n"));

  for (const Reconciliation& reconciliation : reconciliations) {
    found_changes |= !reconciliation.removed_checkpoints.empty();
    outcome.scan_ids.push_back(apply(update.connection(), reconciliation, update.serial()));
  }
  if (found_changes || update.resumed()) db::drop_unused_rows(update.connection());
  update.publish(reconciliations.front().scan.started_ns / kNanosecondsPerSecond);
  return outcome;
}

Outcome update_index(const Request& request, const Environment& environment) {
  if (request.roots.empty()) throw Fatal("name at least one directory or bucket to index");
  check_options(request.options);
  return Scanner(request, environment).run();
}

void forget(const std::string& index_file, const std::string& root) {
  // First, since an update discards the progress of an interrupted scan.
  const std::string location = find_root(*db::open_for_reading(index_file), root);
  db::Update update(index_file, "");
  db::require_whole_index(update.connection(), index_file);
  db::forget_root(update.connection(), location);
  db::drop_unused_rows(update.connection());
  update.publish();
}

}  // namespace ckptdb::scan
