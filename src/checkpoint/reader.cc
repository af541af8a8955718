#include "checkpoint/reader.h"

#include <algorithm>
#include <set>

#include "checkpoint/cold_storage.h"
#include "checkpoint/documents.h"
#include "checkpoint/grouping.h"
#include "checkpoint/names.h"
#include "checkpoint/owned_files.h"
#include "checkpoint/stamp.h"
#include "frameworks/rules.h"
#include "model/problem_codes.h"
#include "model/words.h"
#include "normalise/item_roles.h"
#include "normalise/roles.h"
#include "storage/local.h"
#include "util/clock.h"
#include "util/location.h"
#include "util/utf8.h"

namespace ckptdb::checkpoint {
namespace {

using model::Status;
using model::Strength;

frameworks::SaveFiles files_of(const Survey& survey, const Layout& layout) {
  frameworks::SaveFiles files{survey.place.location, survey.directories};
  for (const Place& nested : survey.nested) files.nested.emplace_back(nested.location);
  storage::Directory* top = survey.place.directory.get();
  files.top_is_bare_tree = top != nullptr && !survey.items.empty() && survey.items[0].place.directory == top &&
                           layout.facts_of(*top).bare_tree() != nullptr;
  return files;
}

// An item gets its final name before its step does, so a temporary name on any ancestor counts.
bool has_temporary_name(std::string_view location) {
  for (; !is_top(location); location = parent_of(location)) {
    if (is_temporary(name_of(location))) return true;
  }
  return false;
}

// Where a file system counts in whole seconds, a file may change again within the second that we saw it in.
bool could_change_unseen(const Tally& tally) {
  return tally.newest_changed_ns % kNanosecondsPerSecond == 0 &&
         std::abs(unix_nanoseconds() - tally.newest_changed_ns) < 2 * kNanosecondsPerSecond;
}

class CheckpointReader {
 public:
  CheckpointReader(const Survey& survey, const Layout& layout)
      : survey_(survey),
        layout_(layout),
        location_(survey.place.location),
        save_(files_of(survey, layout), *survey.place.context, record_) {}

  model::Checkpoint read() && {
    describe();
    if (has_temporary_name(location_)) save_.mark_unfinished(location_, "it has a temporary name");
    frameworks::before_items(save_);
    mark_temporary_items();
    read_items();
    normalise::count_weights_once(record_.items);
    for (model::Item& item : record_.items) item.sum_stored_bytes();
    if (survey_.place.directory) add_json_files(*survey_.place.directory, layout_, save_.documents(), record_.health);
    frameworks::after_items(save_);
    judge_step();
    finish();
    return std::move(record_);
  }

 private:
  // A framework's files may show a step in a name that has none by the common rules, such as `run-100`.
  [[nodiscard]] StepName step_name() const {
    StepName name = step_at(location_, survey_.place.context->options);
    const auto has_step = [](const frameworks::FoundSign& sign) { return sign.step.has_value(); };
    if (name.step || survey_.directories.empty() || std::ranges::none_of(survey_.directories.front().signs, has_step))
      return name;
    return last_number_as_step(name_of(location_));
  }

  void describe() {
    const Place& place = survey_.place;
    const StepName name = step_name();
    record_.location = location_;
    record_.step = name.step;
    record_.step_unit = name.unit;
    record_.epoch_in_name = name.epoch;
    if (name.is_certain)
      record_.step_is_certain.offer(true, Strength::name, "A word in its name says that the number is a step.");
    record_.series = escape_bytes(name.series);
    record_.owner = storage::owner_name(place.directory ? place.directory->owner() : place.file->owner);
    record_.storage_class = survey_.tally.storage_class();
    record_.files = survey_.tally.files;
    record_.extra_files = extra_files_of(survey_);
    record_.is_read_only = survey_.tally.has_read_only;
    record_.links = survey_.tally.links;
    for (const Error& error : survey_.errors) save_.add_unread(error);
    if (const Result<> online = require_online(survey_); !online) save_.add_unread(online.error());
    if (const storage::ArchiveFacts* archive = archive_of(survey_)) describe_archive(*archive);
  }

  // A directory in which an archive breaks off may lack any file. A file that is cut short shows that itself.
  void describe_archive(const storage::ArchiveFacts& archive) {
    record_.archive = archive.outermost;
    const bool is_struck = survey_.place.directory && is_within(archive.fault_struck, location_);
    if (archive.fault && (is_struck || archive.is_spoiled)) record_.health.add(*archive.fault);
  }

  void mark_temporary_items() {
    for (const auto& [directory, signs, is_plain] : survey_.directories) {
      if (parent_of(directory->location()) != location_ || !is_temporary(directory->name())) continue;
      save_.mark_unfinished(directory->location(), "one of its items has a temporary name");
    }
  }

  static formats::Reading read_within_memory(const SurveyedItem& item, const model::ItemHints& hints) {
    try {
      return item.format->read(item.place, hints);
    } catch (const std::bad_alloc&) {
      formats::Reading reading;
      reading.health.add({Cause::limit, "There is not enough memory to read it", item.place.location()});
      return reading;
    }
  }

  // What the first items record decides how much is read of the others. A save with a file for each rank has many more,
  // and those are read side by side.
  void read_items() {
    constexpr std::size_t kReadInTurn = 8;
    constexpr std::size_t kMostAtOnce = 128;
    const std::span<const SurveyedItem> items = survey_.items;
    for (std::size_t start = 0; start < items.size();) {
      std::vector<storage::File> files;
      for (const SurveyedItem& item : items.subspan(start)) {
        if (start < kReadInTurn || !item.place.file || files.size() == kMostAtOnce) break;
        files.push_back(*item.place.file);
      }
      const std::span<const SurveyedItem> batch = items.subspan(start, std::max<std::size_t>(files.size(), 1));
      std::vector<model::ItemHints> hints;
      for (const SurveyedItem& item : batch) hints.push_back(hints_for(item));
      std::vector<formats::Reading> readings(batch.size());
      const auto read_one = [&](std::size_t i) { readings[i] = read_within_memory(batch[i], hints[i]); };
      files.empty() ? read_one(0) : storage::read_side_by_side(files, read_one);
      for (std::size_t i = 0; i < batch.size(); ++i) add_item(batch[i], hints[i], std::move(readings[i]));
      start += batch.size();
    }
  }

  [[nodiscard]] std::string name_of_item(const std::string& location) const {
    return location == location_ ? escape_bytes(name_of(location)) : save_.name_within(location);
  }

  model::ItemHints hints_for(const SurveyedItem& surveyed) {
    const std::string& location = surveyed.place.location();
    std::string_view hint = final_name(name_of(location));
    if (const auto* format = dynamic_cast<const formats::FileFormat*>(surveyed.format)) hint = format->stem(hint);
    model::ItemHints hints{normalise::role_of_item(parse_step(hint).series, location == location_),
                           normalise::rules_for_item(layout_.role_rules(), name_of_item(location))};
    frameworks::hint_item(save_, location, hints);
    hints.wants_scalars =
        !save_.report().has_step() && hints.role != model::Role::rng && save_.wants_values_of(location);
    return hints;
  }

  void add_item(const SurveyedItem& surveyed, const model::ItemHints& hints, formats::Reading reading) {
    const std::string& location = surveyed.place.location();
    for (const Error& error : save_.unread()) {
      if (is_within(error.location, location)) reading.health.add(error);
    }
    record_.has_whole_item |= reading.health.status == Status::complete || reading.health.status == Status::unreadable;
    if (save_.is_unfinished(location) || is_temporary(name_of(location))) {
      save_.mark_unfinished(location, "the item has a temporary name");
      // Parts of an unfinished item are expected to be missing.
      if (!reading.health.met_storage_fault) reading.health.problems.clear();
      reading.health.status = Status::incomplete;
    }
    if (reading.custom_metadata) {
      save_.add_record(save_.name_within(location, "custom_metadata"), std::move(*reading.custom_metadata), location);
    }
    if (reading.rests_on_other_files) save_.read_again_next_time();
    reading.item.location = location;
    save_.add_item_values(reading, hints);
    record_.has_optimizer |=
        reading.has_optimizer ||
        (reading.item.tree && reading.item.tree->totals[model::index_of(model::Role::optimizer)].tensor_count > 0);
    reading.item.stamp = stamp_of(surveyed.place);
    reading.item.data_files = data_files_of(surveyed.place, *surveyed.format);
    reading.item.file_bytes = file_bytes_of(surveyed.place);
    reading.item.name = name_of_item(location);
    reading.item.status = reading.health.status;
    record_.health.add(std::move(reading.health));
    record_.items.push_back(std::move(reading.item));
  }

  [[nodiscard]] bool is_bare_number_among_checkpoints() const {
    const storage::Directory* directory = survey_.place.directory.get();
    return is_bare_number(final_name(name_of(location_))) && is_name_for_checkpoints(name_of(parent_of(location_))) &&
           (directory == nullptr || !directory->first_of(words::kJobsFile));
  }

  // A long run can reach a step that looks like a date or a time. Such a step is ordered, but is not certain.
  void take_number_as_step() {
    const StepName name = last_number_as_step(name_of(location_));
    if (!name.step || !(name.series.empty() || is_name_for_checkpoints(name.series))) return;
    record_.step = name.step;
    record_.series = escape_bytes(name.series);
  }

  // A name such as `net5000` has no step by the common rules. A small number may equal the recorded step by chance.
  void take_recorded_step_from_name() {
    constexpr std::int64_t kLeastTellingStep = 100;
    const StepName name = last_number_as_step(name_of(location_));
    if (!name.step || name.step != record_.counters.global_step || name.step < kLeastTellingStep ||
        words::kSibling.has_word_of(name.series) || model::is_known_for(model::kNoStep, name_of(location_))) {
      return;
    }
    record_.step = name.step;
    record_.series = escape_bytes(name.series);
  }

  // A number of 0 or 1 equals some counter too often to count, so it is left to the run's other saves.
  void compare_step_with_counters() {
    const model::Counters& counters = record_.counters;
    const bool is_step = counters.global_step == record_.step;
    const bool is_epoch = counters.epoch == static_cast<double>(*record_.step);
    if ((!is_step && !is_epoch) || record_.step < 2) return;
    if (!record_.step_unit) record_.step_unit = is_step ? model::StepUnit::step : model::StepUnit::epoch;
    if (record_.step_is_certain.rank() < Strength::record)
      save_.confirm_step(is_step ? record_.why_global_step : record_.why_epoch);
  }

  // A copy of a short run can look like a step with parts, and its last save may record the number in the run's name.
  [[nodiscard]] bool may_be_a_run() const {
    if (!survey_.place.directory) return false;
    DirectoryFacts& own = layout_.facts_of(*survey_.place.directory);
    return !is_marked(own) && own.numbers_its_parts();
  }

  void judge_step() {
    model::Inferred<bool>& is_certain = record_.step_is_certain;
    const auto withhold = [&](const char* why) {
      (is_certain = {}).offer(false, Strength::name, why);
      record_.step_is_doubted = true;
    };
    if (!record_.step) take_recorded_step_from_name();
    if (!record_.step) {
      if (is_certain.value() == true) take_number_as_step();
      return withhold(record_.step ? "The number in its name may be a date or a time." : "It has no step.");
    }
    if (survey_.place.may_be_part) return withhold("It lies inside another checkpoint, so its number may count parts.");
    compare_step_with_counters();
    if (is_bare_number_among_checkpoints()) {
      is_certain.offer(true, Strength::name, "It is a bare number in a directory that is named for checkpoints.");
    }
    if (may_be_a_run()) withhold("Its files are numbered, so it may be a run.");
    if (is_vouched_for(location_, survey_.place.context->options))
      is_certain.offer(true, Strength::user, "--steps vouches for it.");
  }

  void finish() {
    model::Health& health = record_.health;
    for (const Error& error : save_.unread()) health.add(error);
    const bool lacks_items = record_.items.empty() && health.status == Status::complete;
    if (lacks_items && save_.allows_no_items()) {
      health.add(model::Code::format_not_read, location_,
                 "It was committed, but its format is not read: it holds only JSON, or what a custom handler wrote.");
    } else if (lacks_items) {
      health.add(model::Code::no_items, location_,
                 "It is marked as a checkpoint but holds no saved tree. Check whether its items "
                 "were deleted or left out of a copy.");
    }
    std::set<std::tuple<std::string, model::Code, std::string>> seen;
    std::erase_if(health.problems, [&](const model::Problem& problem) {
      return !seen.emplace(problem.location, problem.code, problem.message).second;
    });

    record_.documents = save_.documents().take();
    record_.parts = parts_of(survey_, record_);
    const Amount started_ns = save_.started_ns();
    const Amount committed_ns = save_.committed_ns();
    if (committed_ns && started_ns) record_.save_seconds = static_cast<double>(*committed_ns - *started_ns) / 1e9;
    if (committed_ns || record_.files.count > 0) {
      record_.saved_at = committed_ns.value_or(survey_.tally.newest_modified_ns) / kNanosecondsPerSecond;
    }
    const auto is_unreadable = [](const model::Item& item) { return item.status == Status::unreadable; };
    const bool saw_all = !health.met_storage_fault && health.status != Status::unreadable &&
                         std::none_of(record_.items.begin(), record_.items.end(), is_unreadable);
    if (saw_all && !save_.must_be_read_again() && !could_change_unseen(survey_.tally))
      record_.fingerprint = survey_.tally.fingerprint();
  }

  const Survey& survey_;
  const Layout& layout_;
  const std::string& location_;
  model::Checkpoint record_;
  frameworks::Save save_;
};

}  // namespace

model::Checkpoint read(const Survey& survey, const Layout& layout) { return CheckpointReader(survey, layout).read(); }

}  // namespace ckptdb::checkpoint
