#include "scan/scrub/scrub.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <exception>
#include <mutex>

#include "analysis/values/value_reader.h"
#include "checkpoint/cold_storage.h"
#include "checkpoint/owned_files.h"
#include "checkpoint/stamp.h"
#include "db/connection/file_ops.h"
#include "db/connection/lock.h"
#include "db/connection/schema.h"
#include "db/writers/shard_record.h"
#include "scan/scrub/checkpoint_job.h"
#include "scan/scrub/publish.h"
#include "util/location.h"

namespace ckptdb::scrub {
namespace {

constexpr double kSecondsBetweenSaves = 1;
constexpr double kLeastSecondsBetweenPublishing = 30;

std::string spool_file_for(const Request& request) {
  const std::string index_file = resolve_location(request.index_file);
  if (!request.output_file) return db::spool_file_of(index_file);
  if (is_url(*request.output_file))
    throw Fatal(fmt::format("--output {}: it must be a local file", *request.output_file));
  std::string file = resolve_location(*request.output_file);
  if (db::belongs_to_index(file, index_file)) {
    throw Fatal(fmt::format("--output {}: that file belongs to the index. Name another", *request.output_file));
  }
  return file;
}

// The storage refuses to open a cold file, even to tell its format.
bool proves_cold(const Result<checkpoint::Survey>& survey) {
  return survey ? checkpoint::is_cold(*survey) : survey.error().cause == Cause::archived;
}

bool has_item_as_indexed(const checkpoint::Survey& survey, const db::CheckpointToScrub& planned) {
  return std::ranges::any_of(survey.items, [&](const checkpoint::SurveyedItem& one) {
    const auto item = std::ranges::find(planned.items, one.place.location(), &db::ItemToScrub::location);
    return item != planned.items.end() && (!item->stamp || item->stamp == checkpoint::stamp_of(one.place));
  });
}

Outcome outcome_before_reading(const Plan& plan) {
  Outcome outcome{.left_out = plan.left_out};
  for (const PlannedCheckpoint& one : plan.checkpoints)
    outcome.checkpoints.push_back({.location = one.location, .planned_bytes = one.bytes});
  for (const std::string& location : plan.cold) outcome.checkpoints.push_back({location, State::cold});
  return outcome;
}

// The workers read. The calling thread alone saves what they have read to the spool, and publishes it.
class Scrubber {
 public:
  Scrubber(const Request& request, std::unique_ptr<db::Connection> index)
      : request_(request),
        spool_file_(spool_file_for(request)),
        lock_(spool_file_),
        spool_(spool_file_, request.index_file),
        storages_(*index, request.selection.reads_cold),
        budget_(request.max_seconds, request.bytes_per_second, request.stop),
        workers_(request.executor) {
    spool_.prune(*index);
    const SpooledItems spooled = spool_.entries();
    plan_ = plan_within_budget(*index, spooled);
    outcome_ = outcome_before_reading(plan_);
    for (const auto& [location, entry] : spooled) {
      if (entry.is_whole) continue;
      EarlierPart& part = earlier_[location] = {entry.stamp, {}};
      for (model::TensorValues& tensor : spool_.load(location).tensors) part.keys.insert(std::move(tensor.keys));
    }
  }

  Outcome run() && {
    if (request_.on_plan) request_.on_plan(plan_);
    bool is_remote = false;
    for (const PlannedCheckpoint& one : plan_.checkpoints) is_remote |= storages_.of(one.location).is_remote();
    std::vector<std::string> locations;
    for (const PlannedCheckpoint& one : plan_.checkpoints) locations.push_back(one.location);
    order_ = storages_.reading_order(locations);
    workers_.run(
        plan_.checkpoints.size(), request_.jobs > 0 ? request_.jobs : analysis::jobs_for_values(is_remote),
        [this](std::size_t /*number*/) { start_next(); }, [this] { tick(); });
    if (failure_) std::rethrow_exception(failure_);
    save();
    if (budget_.was_signalled()) throw Fatal("stopped. What was read is saved, and the next scrub goes on from there");
    if (!request_.output_file) {
      outcome_.busy = try_to_publish(request_.wait_seconds);
      if (spool_.entries().empty()) db::remove_database(spool_file_);
    }
    outcome_.spool_damage = spool_.damage();
    outcome_.has_lost_readings = spool_.has_lost_readings();
    return std::move(outcome_);
  }

 private:
  // A checkpoint may have gone, changed or turned cold since the last scan. It would then waste the same share of every
  // scrub's budget, so storage is asked first if the budget is short.
  Plan plan_within_budget(db::Connection& index, const SpooledItems& spooled) {
    Selection selection = request_.selection;
    Plan plan = make_plan(index, selection, spooled);
    if (plan.left_out == 0 && (plan.checkpoints.empty() || !plan.checkpoints.back().is_cut_short)) return plan;
    selection.ask_storage = [this](const db::CheckpointToScrub& planned) {
      if (budget_.is_spent()) return OnStorage::as_indexed;
      const Result<checkpoint::Survey> survey = storages_.of(planned.location).survey(planned.location);
      if (!request_.selection.reads_cold && proves_cold(survey)) return OnStorage::cold;
      return survey && has_item_as_indexed(*survey, planned) ? OnStorage::as_indexed : OnStorage::changed;
    };
    return make_plan(index, selection, spooled);
  }

  // The workers take their tasks in any order, so each task starts whichever checkpoint is next.
  void start_next() {
    if (budget_.is_spent()) return;
    const std::size_t number = order_[next_++];
    const PlannedCheckpoint& planned = plan_.checkpoints[number];
    const analysis::RootStorage& storage = storages_.of(planned.location);
    const auto job = std::make_shared<CheckpointJob>(planned, planned.is_cut_short && planned.bytes == plan_.bytes,
                                                     earlier_, budget_, outcome_.checkpoints[number]);
    const auto on_done = [this, job, &storage](analysis::CheckpointRead read) {
      std::vector<ItemToSave> items = job->finish(std::move(read), storage);
      const std::scoped_lock lock(mutex_);
      outcome_.got_further |= !items.empty();
      std::ranges::move(items, std::back_inserter(unsaved_));
      ++done_count_;
    };
    Result<checkpoint::Survey> survey = storage.survey(planned.location);
    if (!request_.selection.reads_cold && proves_cold(survey)) {
      outcome_.checkpoints[number] = {planned.location, State::cold};
      ++done_count_;
      return;
    }
    if (!survey) return on_done(fail(survey.error()));
    analysis::ValueRequest request = job->request(*survey, storage);
    analysis::start_reading_values(std::move(*survey), storage.layout(), std::move(request), workers_, on_done);
  }

  void tick() {
    if (failure_) return;
    try {
      if (request_.on_progress) request_.on_progress(done_count_, budget_.read_bytes());
      if (since_saved_.seconds() < kSecondsBetweenSaves && !budget_.is_spent()) return;
      save();
      if (request_.output_file || budget_.is_spent() || since_published_.seconds() < seconds_between_publishing_)
        return;
      // Publishing copies the index, so it must stay a small share of the time.
      const Stopwatch publishing;
      try_to_publish(0);
      seconds_between_publishing_ = std::max(kLeastSecondsBetweenPublishing, 50 * publishing.seconds());
      since_published_ = {};
    } catch (...) {
      failure_ = std::current_exception();
      budget_.cancel();
    }
  }

  void save() {
    std::vector<ItemToSave> items;
    {
      const std::scoped_lock lock(mutex_);
      items.swap(unsaved_);
    }
    for (const ItemToSave& item : items) spool_.add(item.values, item.is_whole, item.done_bytes);
    spool_.commit();
    since_saved_ = {};
  }

  // Returns who holds the index, if another update does.
  std::optional<std::string> try_to_publish(std::int64_t wait_seconds) {
    try {
      Published published = publish(request_.index_file, {&spool_file_, 1}, wait_seconds, request_.stop);
      std::ranges::move(published.checkpoints, std::back_inserter(outcome_.published));
      if (!published.damaged_files.empty()) spool_.start_afresh();
    } catch (const db::Busy& busy) {
      return busy.what();
    }
    spool_.prune(*db::open_for_reading(request_.index_file));
    return std::nullopt;
  }

  const Request& request_;
  const std::string spool_file_;
  db::Lock lock_;
  db::ValueSpool spool_;
  analysis::Storages storages_;
  Budget budget_;
  analysis::Workers workers_;
  Plan plan_;
  std::vector<std::size_t> order_;  // Positions in the plan.
  EarlierParts earlier_;
  Outcome outcome_;  // While the workers run, only a checkpoint's job touches its entry.
  std::exception_ptr failure_;
  Stopwatch since_saved_;
  Stopwatch since_published_;
  double seconds_between_publishing_ = kLeastSecondsBetweenPublishing;

  std::atomic<std::size_t> next_ = 0;
  std::atomic<std::int64_t> done_count_ = 0;
  std::mutex mutex_;  // Guards unsaved_ and outcome_.got_further.
  std::vector<ItemToSave> unsaved_;
};

// A tensor or a checksum that takes longer than --max-time would otherwise stop every scrub at the same place.
void read_one_more_tensor(Request request, Outcome& outcome) {
  request.max_seconds.reset();
  request.selection.max_bytes = 1;
  request.on_plan = nullptr;
  Outcome more = Scrubber(request, db::open_for_reading(request.index_file)).run();
  for (CheckpointOutcome& one : more.checkpoints) {
    const auto earlier = std::ranges::find(outcome.checkpoints, one.location, &CheckpointOutcome::location);
    if (earlier == outcome.checkpoints.end()) continue;
    one.planned_bytes = earlier->planned_bytes;
    one.read_bytes += earlier->read_bytes;
    *earlier = std::move(one);
  }
  std::ranges::move(more.published, std::back_inserter(outcome.published));
  outcome.busy = std::move(more.busy);
}

}  // namespace

std::string_view to_string(State state) {
  constexpr std::array<std::string_view, 7> kNames = {"not_started", "read", "partly_read", "unreadable",
                                                      "changed",     "gone", "cold"};
  return kNames[static_cast<std::size_t>(state)];
}

Outcome scrub(const Request& request) {
  std::unique_ptr<db::Connection> index = db::open_for_reading(request.index_file);
  db::require_whole_index(*index, request.index_file);
  if (request.is_dry_run) {
    const std::string file = spool_file_for(request);
    const Plan plan = make_plan(*index, request.selection, db::ValueSpool::entries_in(file));
    if (request.on_plan) request.on_plan(plan);
    return outcome_before_reading(plan);
  }
  Outcome outcome = Scrubber(request, std::move(index)).run();
  if (request.max_seconds && !outcome.got_further &&
      std::ranges::count(outcome.checkpoints, State::partly_read, &CheckpointOutcome::state) > 0)
    read_one_more_tensor(request, outcome);
  return outcome;
}

}  // namespace ckptdb::scrub
