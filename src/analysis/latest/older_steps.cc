#include "analysis/latest/older_steps.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <set>
#include <tuple>

#include "checkpoint/names.h"
#include "frameworks/rules.h"
#include "util/clock.h"
#include "util/location.h"
#include "util/text.h"

namespace ckptdb::analysis {
namespace {

using NamedPosition = std::pair<Amount, Amount>;  // As in model::CheckpointFacts.
using ReadSave = model::CheckpointFacts;

// A save is judged against the two before it, and a job that was killed leaves one more that is unfinished.
constexpr std::size_t kWholeStepsNeeded = 3;
constexpr std::size_t kStepsShown = kWholeStepsNeeded + 1;

std::string name_without_numbers(std::string_view name) {
  std::string rest(name);
  std::erase_if(rest, is_digit);
  return rest;
}

storage::Entry copy_of(const storage::Entry& entry) {
  const auto& [name, kind, may_grow, is_read_only, links, owner, size, disk_bytes, modified, changed, inode, born,
               detail] = entry;
  return {name,
          kind,
          may_grow,
          is_read_only,
          links,
          owner,
          size,
          disk_bytes,
          modified,
          changed,
          inode,
          born,
          detail ? std::make_unique<storage::Detail>(*detail) : nullptr};
}

// The path that a file of step `from` has in step `to`, as with `global_step100/`.
std::string with_step(std::string_view path, std::int64_t from, std::int64_t to) {
  std::string changed;
  while (!path.empty()) {
    const std::string_view digits = leading_digits(path);
    const std::string_view part = digits.empty() ? path.substr(0, 1) : digits;
    const bool is_step =
        parse_digits(digits) == from && !path.substr(part.size()).starts_with("-of-") && !changed.ends_with("-of-");
    changed += is_step ? fmt::format("{:0{}}", to, digits.starts_with('0') ? digits.size() : 0) : std::string(part);
    path.remove_prefix(part.size());
  }
  return changed;
}

// The files that date a save. A directory's own time would miss a step that a restarted job overwrote in place.
struct DatingFiles {
  std::vector<std::string> paths;  // From the save. Any one of them will do.
  bool is_commit_record = false;
};

DatingFiles dating_files_of(const checkpoint::Survey& survey) {
  constexpr std::size_t kMostTried = 3;
  if (const storage::Entry* record = frameworks::commit_record_in(*survey.place.directory))
    return {{record->name}, true};
  DatingFiles files;
  for (const checkpoint::SurveyedItem& item : survey.items) {
    const storage::Directory* directory = item.place.directory;
    if (files.paths.size() == kMostTried || (directory != nullptr && directory->files().empty())) continue;
    const storage::File file = directory != nullptr ? directory->handle(directory->files().front()) : *item.place.file;
    files.paths.emplace_back(relative_to(file.location(), survey.place.location));
  }
  return files;
}

// The rules that compare a save with all the earlier ones accept any save that the next one repeats.
bool are_alike_and_good(const std::vector<const ReadSave*>& saves, const model::RunVerdict& verdict) {
  const auto outline = [](const ReadSave* one) {
    return std::tuple(one->parts.size(), one->param_tensors, one->architecture, one->has_weights, one->is_resumable());
  };
  const auto is_finite = [](const auto& metric) { return std::isfinite(metric.second); };
  return saves.size() >= kWholeStepsNeeded && std::ranges::all_of(saves, [&](const ReadSave* one) {
           return one->step && verdict.is_good(*one) && !one->has_problem(model::Code::no_commit_file) &&
                  std::ranges::all_of(one->metrics, is_finite) && outline(one) == outline(saves.front());
         });
}

bool names_a_step_that_was_read(const model::Mention& tracker, const model::RunFacts& run) {
  return tracker.kind != model::MentionKind::tracker || std::ranges::any_of(run.checkpoints, [&](const ReadSave& one) {
           return model::names_own_checkpoint(tracker.value, name_of(one.location), one.step);
         });
}

}  // namespace

class OlderSteps::Hiding final : public storage::Source {
 public:
  Hiding(std::unique_ptr<Source> whole, std::shared_ptr<const Runs> runs)
      : whole_(std::move(whole)), runs_(std::move(runs)) {}

  Result<storage::Listing> list(const std::string& directory) override {
    const auto run = runs_->find(directory);
    if (run == runs_->end()) return whole_->list(directory);
    const auto& [entries, owner, device, changed_ns, is_mount_point, is_read_only, archive] = run->second.shown;
    storage::Listing listing{{}, owner, device, changed_ns, is_mount_point, is_read_only, archive};
    for (const storage::Entry& entry : entries) listing.entries.push_back(copy_of(entry));
    return listing;
  }

  std::shared_ptr<void> expect_walk(const std::string& directory, const Skips& skips) override {
    return whole_->expect_walk(directory, [runs = runs_, skips](const std::string& below) {
      const auto run = runs->find(parent_of(below));
      return (run != runs->end() && std::ranges::binary_search(run->second.hidden_names, name_of(below))) ||
             (skips && skips(below));
    });
  }

  Result<storage::Listing> list_again(const std::string& directory) override { return whole_->list_again(directory); }
  Result<storage::Entry> stat(const std::string& location) override { return whole_->stat(location); }
  Result<> read(const std::string& location, const storage::Entry& listed, std::int64_t offset,
                std::span<char> out) override {
    return whole_->read(location, listed, offset, out);
  }
  Result<std::unique_ptr<storage::OpenFile>> open_file(const std::string& location,
                                                       const storage::Entry& listed) override {
    return whole_->open_file(location, listed);
  }
  bool has_writer(const std::string& location, const storage::Entry& listed) override {
    return whole_->has_writer(location, listed);
  }
  bool is_remote(const std::string& location) override { return whole_->is_remote(location); }
  [[nodiscard]] storage::Traits traits() const override { return whole_->traits(); }
  [[nodiscard]] std::optional<storage::Requests> requests() const override { return whole_->requests(); }

 private:
  std::unique_ptr<Source> whole_;
  std::shared_ptr<const Runs> runs_;
};

void OlderSteps::add_run(const std::string& run, storage::Listing listing, const RootStorage& storage) {
  struct Named {
    std::set<NamedPosition, std::greater<>> positions;
    std::vector<std::pair<storage::Entry*, NamedPosition>> members;
    std::optional<model::StepUnit> unit;
  };
  if (listing.archive) return;
  std::set<std::string_view> link_targets;
  for (const storage::Entry& entry : listing.entries) {
    if (entry.is_link()) link_targets.insert(name_of(entry.detail->link_target));
  }
  std::map<std::string, Named> by_name;
  for (storage::Entry& entry : listing.entries) {
    const checkpoint::StepName name = checkpoint::step_at(child_of(run, entry.name), storage.context().options);
    if (!name.step || entry.is_link() || link_targets.contains(entry.name) || checkpoint::is_temporary(entry.name))
      continue;
    const bool may_be_save = entry.kind == storage::Kind::directory
                                 ? name.is_certain || all_digits(entry.name)
                                 : storage.layout().may_be_item_file(entry.name, formats::Likelihood::possible);
    if (!may_be_save) continue;
    Named& named = by_name[name_without_numbers(entry.name)];
    named.positions.insert(named.members.emplace_back(&entry, NamedPosition(name.epoch, name.step)).second);
    named.unit = name.unit;
  }
  std::erase_if(by_name, [](const auto& named) { return named.second.positions.size() <= kStepsShown; });

  // The files of one step may lie in several series, so all that count alike are cut at the same place.
  std::map<std::optional<model::StepUnit>, NamedPosition> oldest_shown;
  for (const auto& [name, named] : by_name) {
    const NamedPosition own = *std::next(named.positions.begin(), kStepsShown - 1);
    NamedPosition& shared = oldest_shown.try_emplace(named.unit, own).first->second;
    shared = std::min(shared, own);
  }
  Run thinned;
  for (const auto& [name, named] : by_name) {
    Group group;
    for (const auto& [entry, position] : named.members) {
      if (position >= oldest_shown.at(named.unit)) {
        group.shown.push_back(child_of(run, entry->name));
      } else {
        thinned.hidden_names.push_back(entry->name);
        group.hidden.push_back({std::exchange(*entry, {}), position.second.value_or(0)});
      }
    }
    if (!group.hidden.empty()) thinned.groups.push_back(std::move(group));
  }
  if (thinned.groups.empty()) return;
  std::ranges::sort(thinned.hidden_names);
  std::erase_if(listing.entries, [](const storage::Entry& taken) { return taken.name.empty(); });
  thinned.shown = std::move(listing);
  runs_->insert_or_assign(run, std::move(thinned));
}

std::unique_ptr<storage::Source> OlderSteps::hide_in(std::unique_ptr<storage::Source> source) const {
  return empty() ? std::move(source) : std::make_unique<Hiding>(std::move(source), runs_);
}

bool OlderSteps::cannot_outrank(const ReadSave& chosen, const model::RunFacts& facts, const model::RunVerdict& verdict,
                                const RootStorage& storage) const {
  const auto run = runs_->find(facts.location);
  if (run == runs_->end()) return true;
  // An older step with an optimizer would come before weights alone.
  const auto is_further = [&](const ReadSave& one) { return verdict.is_good(one) && model::is_further(one, chosen); };
  const auto is_known = [&](const model::Mention& tracker) { return names_a_step_that_was_read(tracker, facts); };
  if (!chosen.is_resumable() || std::ranges::any_of(facts.checkpoints, is_further) ||
      !std::ranges::all_of(facts.trackers, is_known))
    return false;
  return std::ranges::all_of(run->second.groups, [&](const Group& group) {
    std::vector<const ReadSave*> whole;
    for (const ReadSave& one : facts.checkpoints) {
      if (one.status == model::Status::complete && !one.lacks_needed_commit() &&
          std::ranges::binary_search(group.shown, one.location))
        whole.push_back(&one);
    }
    if (!are_alike_and_good(whole, verdict)) return false;
    // Small numbers may be slots that a job writes in turn, and only the exact order of their times rules that out.
    constexpr std::size_t kMostSlots = 8;
    const std::size_t count = group.shown.size() + group.hidden.size();
    const bool may_be_slots = !whole.back()->step_unit && std::cmp_less_equal(*whole.back()->step, 2 * count);
    if (may_be_slots && count <= kMostSlots) return false;
    return were_written_by(chosen.made_at() + (may_be_slots ? 0 : model::kOneCopySeconds / 2), group, *whole.back(),
                           storage);
  });
}

bool OlderSteps::were_written_by(std::int64_t time, const Group& group, const ReadSave& like,
                                 const RootStorage& storage) {
  const auto is_in_time = [&](std::int64_t ns) { return ns / kNanosecondsPerSecond <= time; };
  const auto is_file = [](const Step& step) { return step.entry.kind == storage::Kind::file; };
  if (std::ranges::all_of(group.hidden, is_file))
    return std::ranges::all_of(group.hidden, [&](const Step& step) { return is_in_time(step.entry.modified_ns); });
  const Result<checkpoint::Survey> survey = storage.survey(like.location);
  if (!survey || !survey->place.directory) return false;
  const DatingFiles files = dating_files_of(*survey);
  const auto was_written_in_time = [&](const Step& step) {
    for (const std::string& path : files.paths) {
      const std::string location =
          child_of(child_of(parent_of(like.location), step.entry.name), with_step(path, *like.step, step.number));
      const Result<storage::Entry> entry = storage.source().stat(location);
      if (!entry || entry->kind != storage::Kind::file || entry->is_link()) continue;
      if (is_in_time(entry->modified_ns)) return true;
      // A copy has new times, but its commit record has not changed.
      return files.is_commit_record &&
             is_in_time(frameworks::commit_time_ns_in({storage.source(), location, *entry}).value_or(INT64_MAX));
    }
    return false;
  };
  std::atomic<bool> are_all_in_time = true;
  parallel::for_each(group.hidden.size(), [&](std::size_t i) {
    if (are_all_in_time && !was_written_in_time(group.hidden[i])) are_all_in_time = false;
  });
  return are_all_in_time;
}

}  // namespace ckptdb::analysis
