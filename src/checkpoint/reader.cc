#include "checkpoint/reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <thread>

#include "checkpoint/documents.h"
#include "checkpoint/names.h"
#include "formats/json_file.h"
#include "model/problem_codes.h"
#include "normalise/roles.h"
#include "storage/local.h"
#include "util/clock.h"
#include "util/limits.h"
#include "util/location.h"
#include "util/text.h"
#include "util/utf8.h"

namespace ckptdb::checkpoint {
namespace {

using model::Severity;
using model::Status;

constexpr std::string_view kUnfinishedAdvice = "If no job is still writing it, it is abandoned and can be deleted.";

// An item commits before its step does, so every name above it counts.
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
  explicit CheckpointReader(const Survey& survey)
      : survey_(survey), location_(survey.place.location), documents_(*survey.place.context, record_.health) {}

  model::Checkpoint read() && {
    describe();
    for (storage::Directory* directory : survey_.directories) {
      if (directory->has(kMarkerName)) read_marker(*directory);
      if (is_temporary(directory->name()) && parent_of(directory->location()) == location_) {
        mark_unfinished(directory->location(), "The save has not finished: one of its items has a temporary name.");
      }
    }
    for (const SurveyedItem& item : survey_.items) read_item(item);
    if (survey_.place.directory) read_users_json(*survey_.place.directory);
    finish();
    return std::move(record_);
  }

 private:
  void describe() {
    const Place& place = survey_.place;
    const StepName name = parse_step(name_of(location_));
    record_.location = location_;
    record_.step = name.step;
    record_.series = escape_bytes(name.series);
    record_.owner = storage::owner_name(place.directory ? place.directory->owner() : place.file->owner);
    record_.storage_class = survey_.tally.storage_class();
    record_.files = survey_.tally.files;
    record_.links = survey_.tally.links;
    if (has_temporary_name(location_) || (place.file && location_.ends_with("_tmp"))) {
      mark_unfinished(location_, "The save has not finished: it has a temporary name.");
    }
    errors_ = survey_.errors;
    if (survey_.tally.archived) errors_.push_back(*survey_.tally.archived);
  }

  void mark_unfinished(const std::string& location, std::string_view why) {
    if (is_unfinished(location)) return;
    unfinished_.push_back(location);
    record_.health.add(model::Code::unfinished_save, location, fmt::format("{} {}", why, kUnfinishedAdvice));
  }

  [[nodiscard]] bool is_unfinished(std::string_view location) const {
    return std::any_of(unfinished_.begin(), unfinished_.end(),
                       [&](const auto& top) { return is_within(location, top); });
  }

  [[nodiscard]] std::string name_within(std::string_view location, std::string_view suffix = "") const {
    if (location == location_) return std::string(suffix);
    const std::string_view path = relative_to(location, location_);
    return escape_bytes(suffix.empty() ? std::string(path) : fmt::format("{}/{}", path, suffix));
  }

  void read_marker(storage::Directory& directory) {
    const Result<storage::File> file = directory.find(kMarkerName);
    const Result<json::Document> document = formats::read_json(file, limits::kSideJsonBytes);
    if (!document) {
      // Orbax restores without it; but unread, it may be hiding that the save never committed.
      model::is_storage_fault(document.error().cause) ? errors_.push_back(document.error())
                                                      : record_.health.add_optional(document.error());
      return;
    }
    const json::Value marker = document->root();
    if (marker["commit_timestamp_nsecs"].type() == json::Type::null) {
      mark_unfinished(directory.location(), "The save has not finished: it has no commit time.");
    }
    if (const Amount committed = marker["commit_timestamp_nsecs"].integer(); committed > 0) {
      committed_ns_ = std::max(committed_ns_, committed);
      const Amount started = marker["init_timestamp_nsecs"].integer();
      if (started > 0 && started <= committed) started_ns_ = started_ns_ ? std::min(started_ns_, started) : started;
    }
    add_metrics(marker["metrics"], file->location(), record_);
    documents_.add_custom_metadata(name_within(directory.location(), "custom_metadata"), marker, file->location());
    if (!is_unfinished(directory.location())) check_items_listed(marker["item_handlers"], directory);
  }

  void check_items_listed(json::Value handlers, const storage::Directory& directory) {
    std::set<std::string_view> gone;
    for (const json::Member& item : handlers.members()) {
      if (!directory.has(item.name) && gone.size() < 10) gone.insert(item.name);
    }
    for (const Place& nested : survey_.nested) gone.erase(name_of(nested.location));
    for (const std::string_view name : gone) {
      record_.health.add(
          model::Code::item_removed, child_of(directory.location(), name),
          fmt::format("The item '{}' was saved here and is gone. The others can still be restored.", name));
    }
  }

  static formats::Reading read_within_memory(const SurveyedItem& item, std::optional<model::Role> role) {
    try {
      return item.format->read(item.place, role);
    } catch (const std::bad_alloc&) {
      formats::Reading reading;
      reading.health.add({Cause::limit, "There is not enough memory to read it", item.place.location()});
      return reading;
    }
  }

  void read_item(const SurveyedItem& surveyed) {
    const std::string& location = surveyed.place.location();
    const bool stands_alone = location == location_;
    std::string_view hint = without_temporary_suffix(name_of(location));
    if (surveyed.place.file) hint = hint.substr(0, hint.rfind(".msgpack"));
    formats::Reading reading =
        read_within_memory(surveyed, normalise::role_of_item(parse_step(hint).series, stands_alone));
    for (const Error& error : errors_) {
      if (is_within(error.location, location)) reading.health.add(error);
    }
    if (is_unfinished(location) || is_temporary(name_of(location))) {
      mark_unfinished(location, "The save has not finished: the item has a temporary name.");
      // Of course parts of it are missing.
      if (!reading.health.met_storage_fault) reading.health.problems.clear();
      reading.health.status = Status::incomplete;
    }
    if (reading.custom_metadata) {
      documents_.add(name_within(location, "custom_metadata"), std::move(*reading.custom_metadata), location);
    }
    reading.item.location = location;
    reading.item.name = stands_alone ? escape_bytes(name_of(location)) : name_within(location);
    reading.item.status = reading.health.status;
    record_.health.add(std::move(reading.health));
    record_.items.push_back(std::move(reading.item));
  }

  void read_users_json(storage::Directory& top) {
    if (storage::Directory* metrics = top.subdirectory("metrics"); metrics != nullptr && metrics->has("metrics")) {
      const Result<storage::File> file = metrics->find("metrics");
      const Result<json::Document> document = formats::read_json(file, limits::kSideJsonBytes);
      document ? add_metrics(document->root(), file->location(), record_)
               : record_.health.add_optional(document.error());
    }
    documents_.add_json_files(top);
    std::size_t json_items = 0;
    for (storage::Directory* directory : survey_.plain_directories) {
      const std::string_view file = directory->file("metadata") != nullptr ? "metadata" : "data.json";
      if (directory == &top || directory->file(file) == nullptr || ++json_items > limits::kDocumentsPerDirectory)
        continue;
      documents_.add_file(relative_to(directory->location(), location_), directory->find(file));
    }
  }

  void finish() {
    model::Health& health = record_.health;
    for (const Error& error : errors_) health.add(error);
    if (record_.items.empty() && health.status == Status::complete) {
      health.add(model::Code::no_items, location_,
                 "It is marked as a checkpoint but holds no saved tree. Check whether its items "
                 "were deleted or left out of a copy.");
    }
    std::set<std::tuple<std::string, model::Code, std::string>> seen;
    std::erase_if(health.problems, [&](const model::Problem& problem) {
      return !seen.emplace(problem.location, problem.code, problem.message).second;
    });

    record_.documents = documents_.take();
    if (committed_ns_ && started_ns_) record_.save_seconds = static_cast<double>(*committed_ns_ - *started_ns_) / 1e9;
    if (committed_ns_ || record_.files.count > 0) {
      record_.saved_at = committed_ns_.value_or(survey_.tally.newest_modified_ns) / kNanosecondsPerSecond;
    }
    const auto is_unreadable = [](const model::Item& item) { return item.status == Status::unreadable; };
    const bool saw_all = !health.met_storage_fault && health.status != Status::unreadable &&
                         std::none_of(record_.items.begin(), record_.items.end(), is_unreadable);
    if (saw_all && !could_change_unseen(survey_.tally)) record_.fingerprint = survey_.tally.fingerprint();
  }

  const Survey& survey_;
  const std::string& location_;
  model::Checkpoint record_;
  Documents documents_;
  std::vector<Error> errors_;
  std::vector<std::string> unfinished_;
  Amount started_ns_;
  Amount committed_ns_;
};

bool looks_disturbed(const model::Checkpoint& record) {
  // A file that was replaced since it was listed is read at the wrong length, and seems corrupt.
  const auto changed = [](const model::Problem& problem) {
    return problem.code == model::Code::changed_during_scan || problem.code == model::Code::corrupt_file ||
           problem.code == model::Code::no_items;
  };
  return record.health.status == Status::damaged ||
         std::any_of(record.health.problems.begin(), record.health.problems.end(), changed);
}

// Gives a writer that was active a moment ago the time to show it.
void wait_if_just_changed(const Tally& tally) {
  constexpr std::int64_t kQuietNanoseconds = 200'000'000;
  const std::int64_t age = unix_nanoseconds() - tally.newest_changed_ns;
  if (age >= 0 && age < kQuietNanoseconds)
    std::this_thread::sleep_for(std::chrono::nanoseconds(kQuietNanoseconds - age));
}

void mark_as_changing(model::Checkpoint& record) {
  record.fingerprint.reset();
  record.health = {Status::incomplete,
                   {model::make_problem(
                       model::Code::still_changing, record.location,
                       "Its files kept changing during the scan: it is being written, copied or deleted. The next scan "
                       "looks again.")}};
  for (model::Item& item : record.items) {
    if (item.status != Status::complete) item.status = Status::incomplete;
  }
}

}  // namespace

model::Checkpoint read(const Survey& survey) { return CheckpointReader(survey).read(); }

Result<model::Checkpoint> read_settled(const Survey& survey, const Layout& layout) {
  model::Checkpoint record = read(survey);
  std::optional<Survey> latest;
  for (int looks_left = 3; looks_disturbed(record); --looks_left) {
    const Tally& before = latest ? latest->tally : survey.tally;
    wait_if_just_changed(before);
    Survey again = CKPTDB_TRY(survey_again(survey.place, layout));
    if (again.tally.fingerprint() == before.fingerprint()) break;
    if (looks_left == 0) {
      mark_as_changing(record);
      break;
    }
    record = read(latest.emplace(std::move(again)));
  }
  return record;
}

}  // namespace ckptdb::checkpoint
