#include "analysis/check/deep_check.h"

#include <fmt/format.h>

#include <set>

#include "analysis/common/root_storage.h"
#include "analysis/values/value_reader.h"
#include "checkpoint/cold_storage.h"
#include "checkpoint/owned_files.h"
#include "checkpoint/second_look.h"
#include "model/problem_codes.h"
#include "util/clock.h"
#include "util/human.h"
#include "util/location.h"

namespace ckptdb::analysis {
namespace {

using model::Severity;
using model::Status;

// A missing step is normal, since checkpoint managers delete old ones. A missing run may mean an unmounted disk.
DeepResult result_for_deleted(const CheckpointRow& checkpoint, const RootStorage& storage) {
  const Result<storage::Listing> run = storage.source().list_again(std::string(checkpoint.run()));
  const bool run_remains = run && !run->entries.empty();
  DeepResult result{.is_gone = true};
  result.health.problems.push_back(model::make_problem(
      run_remains ? model::Code::gone : model::Code::run_gone, checkpoint.location,
      run_remains ? "It has been deleted or renamed since the last scan. Run `ckptdb index`."
                  : "Its run is missing or empty. Is it mounted? If it was deleted, run `ckptdb index`."));
  return result;
}

DeepResult result_for_changing(const CheckpointRow& checkpoint) {
  return {checkpoint::health_while_changing(checkpoint.location), unix_seconds()};
}

DeepResult result_for_unopened(const CheckpointRow& checkpoint, const RootStorage& storage, Error error) {
  if (error.cause == Cause::missing) return result_for_deleted(checkpoint, storage);
  if (error.cause == Cause::changed) return result_for_changing(checkpoint);
  if (error.cause == Cause::unsupported) {
    const auto left = checkpoint::files_left_at(storage.source(), checkpoint.location);
    // A deletion removes the files first, and the directories last.
    if (left && left->empty()) return result_for_deleted(checkpoint, storage);
    if (left && checkpoint::are_leftovers_changing(storage.source(), checkpoint.location, *left, storage.layout()))
      return result_for_changing(checkpoint);
    error = {Cause::missing, "It is no longer a checkpoint", checkpoint.location};
  }
  DeepResult result;
  result.health.add(error);
  return result;
}

// The check of one checkpoint. Its callback keeps it alive until the reading ends.
class CheckpointCheck final : public Verification, public std::enable_shared_from_this<CheckpointCheck> {
 public:
  CheckpointCheck(const CheckpointRow& checkpoint, const RootStorage& storage, DeepProgress& progress,
                  DeepResult& result)
      : checkpoint_(checkpoint), storage_(storage), progress_(progress), result_(result) {}

  void start(Workers& workers, bool reads_cold) {
    Result<checkpoint::Survey> survey = storage_.survey(checkpoint_.location);
    if (!reads_cold && (survey ? checkpoint::is_cold(*survey) : survey.error().cause == Cause::archived)) {
      result_.is_skipped = true;
      return finish({});
    }
    if (!survey) return finish(fail(survey.error()));
    file_count_ = survey->tally.files.count;
    const auto on_bytes = [this](std::int64_t bytes) {
      read_bytes_ += bytes;
      progress_.read_bytes += bytes;
      progress_.done_bytes += bytes;
    };
    start_reading_values(std::move(*survey), storage_.layout(),
                         {.on_bytes = on_bytes, .is_remote = storage_.is_remote(), .verification = this}, workers,
                         [self = shared_from_this()](const CheckpointRead& read) { self->finish(read); });
  }

  void take_record(const model::Checkpoint& record) override {
    result_ = {record.health, record.saved_at, record.sizes().min_param_count > 0};
  }

  void count_chunks(std::int64_t chunks) override { progress_.chunks += chunks; }

  // Keeps the first few errors in sorted order, so that the outcome does not depend on thread timing.
  void report(const Error& error) override {
    constexpr std::size_t kMostShown = 3;
    const std::scoped_lock lock(mutex_);
    Faults& faults = faults_[error.cause];
    ++faults.count;
    faults.first.emplace(error.location, error.message);
    if (faults.first.size() > kMostShown) faults.first.erase(std::prev(faults.first.end()));
  }

 private:
  struct Faults {
    std::int64_t count = 0;
    std::set<std::pair<std::string, std::string>> first;  // Location and message.
  };

  void finish(const CheckpointRead& read) {
    if (read) {
      for (const auto& [cause, faults] : faults_) add_problems(cause, faults);
    } else if (result_.health.status != Status::incomplete) {
      result_ = has_lost_files(read.error()) ? result_for_deleted(checkpoint_, storage_)
                                             : result_for_unopened(checkpoint_, storage_, read.error());
    }
    progress_.done_bytes += checkpoint_.file_bytes - read_bytes_;
    const Status status = result_.health.status;
    if (status == Status::damaged || status == Status::unreadable) ++progress_.faulty_checkpoints;
  }

  // A checkpoint that loses files while it is read is being deleted.
  [[nodiscard]] bool has_lost_files(const Error& error) const {
    if (error.cause != Cause::changed) return false;
    const auto left = checkpoint::files_left_at(storage_.source(), checkpoint_.location);
    return left && std::ssize(*left) < file_count_;
  }

  void add_problems(Cause cause, const Faults& faults) {
    model::Health& health = result_.health;
    const bool was_already_bad = health.status != Status::complete;
    for (auto [location, message] : faults.first) {
      if (cause == Cause::corrupt) {
        if (faults.count > std::ssize(faults.first) && std::pair(location, message) == *faults.first.rbegin()) {
          message += fmt::format(". In all, {} of this checkpoint are corrupt", counted(faults.count, "chunk"));
        }
        model::Problem problem = model::to_problem({cause, message, location});
        problem.code = model::Code::corrupt_chunk;
        health.add(Status::damaged, std::move(problem));
      } else if (cause == Cause::unsupported) {
        health.add(model::Code::not_decoded, location, message + ". Such chunks were not checked.");
      } else if (!was_already_bad || !has_problem_at(location)) {
        health.add({cause, message, location});
      }
    }
  }

  [[nodiscard]] bool has_problem_at(const std::string& location) const {
    const std::vector<model::Problem>& problems = result_.health.problems;
    return std::any_of(problems.begin(), problems.end(), [&](const model::Problem& problem) {
      return problem.severity == Severity::error && is_within(problem.location, location);
    });
  }

  const CheckpointRow& checkpoint_;
  const RootStorage& storage_;
  DeepProgress& progress_;
  DeepResult& result_;
  std::int64_t file_count_ = 0;
  std::atomic<std::int64_t> read_bytes_ = 0;
  std::mutex mutex_;  // Guards faults_.
  std::map<Cause, Faults> faults_;
};

}  // namespace

std::vector<DeepResult> check_deeply(db::Connection& index, const std::vector<CheckpointRow*>& checkpoints,
                                     const DeepOptions& options, DeepProgress& progress) {
  Storages storages(index, options.reads_cold);
  std::vector<const RootStorage*> storage;
  std::vector<std::string> locations;
  for (const CheckpointRow* checkpoint : checkpoints) {
    locations.push_back(checkpoint->location);
    storage.push_back(&storages.of(checkpoint->location));
    progress.total_bytes = saturating_plus(progress.total_bytes, checkpoint->file_bytes);
  }
  std::vector<DeepResult> results(checkpoints.size());
  Workers workers(options.executor);
  const std::vector<std::size_t> order = storages.reading_order(locations);
  std::atomic<std::size_t> next = 0;
  const auto check = [&](std::size_t /*number*/) {
    const std::size_t i = order[next++];
    std::make_shared<CheckpointCheck>(*checkpoints[i], *storage[i], progress, results[i])
        ->start(workers, options.reads_cold);
  };
  workers.run(checkpoints.size(), options.jobs > 0 ? options.jobs : storages.suitable_jobs(), check, [&] {
    if (options.on_progress) options.on_progress(progress);
  });
  return results;
}

}  // namespace ckptdb::analysis
