#include "scan/crawl/reporters.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "checkpoint/experiment/reading.h"
#include "checkpoint/names.h"
#include "model/frameworks.h"
#include "model/problem_codes.h"
#include "model/words.h"
#include "storage/local.h"
#include "util/location.h"
#include "util/memory_gate.h"

namespace ckptdb::scan {

using model::Subject;

Outline Outline::of(const storage::Directory& directory) {
  const auto is_for_logs = [](const auto& below) {
    return model::is_log_directory(below->name()) || model::is_split_directory(below->name());
  };
  return {&directory, std::ranges::any_of(directory.subdirectories(), is_for_logs),
          directory.first_of(words::kSourceTree).has_value()};
}

bool RecordReporter::is_first_mention(const std::string& folder) {
  const std::scoped_lock lock(mutex_);
  return mentioned_.insert(folder).second;
}

void RecordReporter::visit(const Outline& folder, bool is_this_shards) {
  if (experiment::holds_records(*folder.directory) && is_first_mention(folder.directory->location()) && is_this_shards)
    report(folder);
}

void RecordReporter::report_run(const std::string& run, std::span<const Outline* const> listed) {
  const std::size_t highest = model::highest_home_of(run).size();
  std::string location = run;
  for (std::size_t level = 0; level < 2 || location.size() >= highest; ++level, location = parent_of(location)) {
    storage::Directory fresh(job_.context, location, depth_under(location, job_.context.root));
    const bool is_named_home = location.size() >= highest;
    if (level >= listed.size() && !is_named_home) return;
    if (level >= listed.size() && !fresh.open()) return report_unlisted(location, fresh.open().error());
    const Outline folder = level < listed.size() ? *listed[level] : Outline::of(fresh);
    // Any directory may be the experiment of the only run in it, if it has logs.
    if (!is_named_home && !folder.has_log_directory && !experiment::has_named_log(*folder.directory)) return;
    if (is_first_mention(location)) report(folder);
    if (!is_within(location, job_.scope)) {
      const std::scoped_lock lock(mutex_);
      homes_above_scope_.insert(location);
    }
    if (location.size() <= job_.context.root.size()) return;
  }
}

void RecordReporter::report_inside(const checkpoint::Survey& survey) {
  if (!survey.place.directory || layout_.facts_of(*survey.place.directory).step().is_certain) return;
  for (const frameworks::SaveDirectory& one : survey.directories) {
    const storage::Directory& directory = *one.listing;
    // The checkpoints inside it have been taken out of its listing. They report it as their run.
    const auto holds = [&](const checkpoint::Place& nested) {
      return is_within(parent_of(nested.location), directory.location()) &&
             is_within(directory.location(), model::highest_home_of(parent_of(nested.location)));
    };
    const bool is_top = &directory == survey.place.directory.get();
    if ((!one.is_plain && !is_top) || std::ranges::any_of(survey.nested, holds)) continue;
    if (!is_top) visit(Outline::of(directory), true);
    if (is_top && (experiment::holds_records(directory) || experiment::has_named_log(directory)))
      report(Outline::of(directory), Subject::logs);
  }
}

void RecordReporter::report_unlisted(const std::string& location, const Error& error) {
  if (!model::is_storage_fault(error.cause) || job_.context.options.no_logs || !is_first_mention(location)) return;
  job_.known.readings.of(Subject::logs).see(location, 0);
  model::Reading reading{.folder = location, .subject = Subject::logs};
  // Within the scope, the crawl reports the fault.
  if (!is_within(location, job_.scope)) experiment::add_error(reading, error);
  push(std::move(reading));
}

void RecordReporter::report_around_scope() {
  constexpr int kLevelsOfLogs = 4;
  constexpr int kMostListings = 256;
  const std::string& known = job_.known.readings.experiment_above_scope;
  if (!known.empty() && is_within(known, job_.context.root)) homes_above_scope_.insert(known);
  for (const std::string& location : homes_above_scope_) {
    storage::Directory home(job_.context, location, depth_under(location, job_.context.root));
    if (!home.open()) {
      report_unlisted(location, home.open().error());
      continue;
    }
    if (is_first_mention(location)) report(Outline::of(home));
    int listings_left = kMostListings;
    for (const auto& below : home.subdirectories()) {
      const bool is_for_logs = model::is_log_directory(below->name()) || words::kTrackerDirectory.has(below->name());
      if (is_for_logs || model::is_split_directory(below->name()))
        search(*below, is_for_logs ? kLevelsOfLogs : 1, listings_left);
    }
  }
}

void RecordReporter::search(storage::Directory& directory, int levels_left, int& listings_left) {
  // A tracker may have thousands of long runs, and `latest` must not wait for them all.
  constexpr std::size_t kNewestOfTracker = 8;
  if (levels_left == 0 || is_within(directory.location(), job_.scope) || --listings_left < 0 ||
      checkpoint::step_at(directory.location(), job_.context.options).is_certain)
    return;
  if (!directory.open()) return report_unlisted(directory.location(), directory.open().error());
  const bool was_known = job_.known.readings.of(Subject::logs).find(directory.location()) != nullptr;
  if ((was_known || experiment::holds_records(directory)) && is_first_mention(directory.location()))
    report(Outline::of(directory));
  const std::size_t most =
      directory.name() == model::kWandbDirectory ? kNewestOfTracker : directory.subdirectories().size();
  for (const auto& below : directory.subdirectories() | std::views::reverse | std::views::take(most))
    search(*below, levels_left - 1, listings_left);
}

void RecordReporter::report(const Outline& folder) {
  for (const Subject subject : {Subject::configs, Subject::logs}) report(folder, subject);
}

void RecordReporter::report(const Outline& folder, Subject subject) {
  // A log of fewer bytes has too few points to be thinned.
  constexpr std::int64_t kShortLogBytes = 512;
  const storage::Directory& directory = *folder.directory;
  const experiment::FileSet set = experiment::find_files(directory, subject, folder.is_source_tree);
  db::KnownRows::Row* known = job_.known.readings.of(subject).find(directory.location());
  if (known != nullptr) known->was_seen = true;
  if (set.empty()) {
    if (known != nullptr) push({.folder = directory.location(), .subject = subject, .has_files = false});
    return;
  }
  const bool is_unchanged = known != nullptr && known->fingerprint == set.fingerprint(job_.context.options);
  const model::SampledSteps* sampled = is_unchanged ? job_.known.readings.sampled_steps(known->id) : nullptr;
  if (is_unchanged && sampled == nullptr) return;
  const auto is_long = [](const experiment::FoundFile& found) { return found.file.size() > kShortLogBytes; };
  std::vector<std::int64_t> steps;
  if (subject == Subject::logs && std::ranges::any_of(set.files, is_long)) steps = steps_.of(directory.location());
  if (is_unchanged && sampled->cover(steps)) return;
  const MemoryGate gate;
  push(subject == Subject::configs
           ? experiment::read_configs(directory, set)
           : experiment::read_logs(directory, set, steps, job_.known.readings.bookmarks_of(known)));
}

void RecordReporter::push(model::Reading reading) {
  // A running job may replace its log at any time, which must not make the scan `partial`.
  const auto is_fault = [](const model::Problem& problem) {
    return model::info_of(problem.code).is_storage_fault && problem.code != model::Code::changed_during_scan;
  };
  if (std::ranges::any_of(reading.problems, is_fault)) gaps_.add_storage_fault();
  const std::size_t bytes = kSmallRecordBytes + reading.memory_bytes();
  job_.records.push(std::move(reading), bytes);
}

void RunReporter::report(const storage::Directory& run, const std::optional<std::string>& run_directory) {
  checkpoint::RunFiles files(run, run_directory, layout_);
  if (job_.known.runs.see(run.location(), files.fingerprint())) return;
  const MemoryGate gate;
  model::Run record = files.read();
  if (!record.fingerprint) gaps_.add_storage_fault();
  std::size_t bytes = kSmallRecordBytes;
  for (const model::Document& document : record.documents) bytes += document.json.size();
  job_.records.push(std::move(record), bytes);
}

void RunReporter::report_unlisted(const std::string& location) {
  if (!is_within(location, job_.context.root)) {
    // Nothing above the root is read.
    const Result<storage::Entry> entry = job_.context.source->stat(location);
    job_.records.push(model::Run{location, entry ? storage::owner_name(entry->owner) : std::nullopt},
                      kSmallRecordBytes);
    return;
  }
  if (!is_first_mention(location)) return;
  storage::Directory run(job_.context, location, depth_under(location, job_.context.root));
  if (run.open()) {
    report(run, checkpoint::run_directory_in(run));
    const Outline outline = Outline::of(run);
    return records_.report_run(location, std::array{&outline});
  }
  if (!model::is_storage_fault(run.open().error().cause)) return;
  gaps_.add_storage_fault();
  job_.records.push(model::Run{.location = location, .problems = {model::to_problem(run.open().error())}},
                    kSmallRecordBytes);
}

bool RunReporter::is_first_mention(const std::string& location) {
  const std::scoped_lock lock(mutex_);
  return mentioned_.insert(location).second;
}

}  // namespace ckptdb::scan
