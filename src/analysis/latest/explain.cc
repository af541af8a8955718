#include "analysis/latest/explain.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "analysis/common/relatives.h"
#include "analysis/latest/explain_experiment.h"
#include "analysis/latest/latest.h"
#include "analysis/latest/scratch_index.h"
#include "checkpoint/archives.h"
#include "checkpoint/grouping.h"
#include "checkpoint/locate.h"
#include "checkpoint/owned_files.h"
#include "checkpoint/second_look.h"
#include "checkpoint/unread_saves.h"
#include "db/update/run_facts.h"
#include "formats/builtin/registry.h"
#include "model/health/verdict.h"
#include "model/words.h"
#include "util/human.h"
#include "util/location.h"
#include "util/text.h"

namespace ckptdb::analysis {
namespace {

// A checkpoint may have thousands of items, and an experiment as many logs.
constexpr std::size_t kMostRowsOfAFact = 20;
constexpr int kMostLooks = 32;

std::string yes_or_no(bool answer) { return answer ? "yes" : "no"; }

class Explainer {
 public:
  Explainer(const std::string& location, const model::OptionChanges& choices, db::Connection* users_index)
      : location_(location),
        choices_(choices),
        users_index_(users_index),
        root_(root_for_path(users_index, location, choices)),
        storage_({root_.location.empty() ? std::string(parent_of(location)) : root_.location, root_.options}) {}

  std::vector<Explanation> explain() && {
    const Result<storage::Entry> entry = storage_.source().stat(location_);
    if (!entry && entry.error().cause == Cause::missing) throw Fatal(location_ + " does not exist");
    if (!entry) throw Fatal(fmt::format("{}: {}", location_, entry.error().message));

    const std::string around = checkpoint::enclosing_checkpoint(storage_.source(), location_, storage_.layout());
    Result<checkpoint::Survey> survey = storage_.survey(around);
    if (survey) survey->place.may_be_part = may_be_part(around);
    if (survey) {
      explain_checkpoint(*survey);
    } else if (survey.error().cause != Cause::unsupported) {
      add("kind", std::nullopt, fmt::format("{}: {}.", survey.error().location, survey.error().message));
    } else {
      const auto archive = checkpoint::open_archive(storage_.context(), {storage_.source(), location_, *entry});
      entry->kind == storage::Kind::directory || (archive && *archive) ? explain_directory()
                                                                       : explain_other_file(*entry);
    }
    explain_archive(*entry);
    explain_root_options(survey ? &*survey : nullptr);
    return std::move(rows_);
  }

 private:
  void add(std::string fact, std::optional<std::string> value, std::string evidence) {
    const auto count = static_cast<std::size_t>(std::ranges::count(rows_, fact, &Explanation::fact));
    if (count < kMostRowsOfAFact)
      rows_.push_back({std::move(fact), std::move(value), std::move(evidence)});
    else if (count == kMostRowsOfAFact)
      rows_.push_back({std::move(fact), std::nullopt, "There are more, which are left out here."});
  }

  // A crawl comes upon a nested checkpoint through the one around it, which may cast doubt on its step.
  bool may_be_part(const std::string& location) {
    const std::string outer =
        checkpoint::enclosing_checkpoint(storage_.source(), std::string(parent_of(location)), storage_.layout());
    const Result<checkpoint::Survey> survey = storage_.survey(outer);
    return survey && std::ranges::any_of(survey->nested, [&](const checkpoint::Place& one) {
             return one.location == location && one.may_be_part;
           });
  }

  void explain_checkpoint(const checkpoint::Survey& survey) {
    const std::string& location = survey.place.location;
    if (location != location_) {
      explain_part(survey);
      add("checkpoint", location, why_checkpoint(survey));
    } else {
      add("kind", "checkpoint", why_checkpoint(survey));
    }
    const Result<model::Checkpoint> record = checkpoint::read_when_steady(survey, storage_.layout());
    if (!record) throw Fatal(fmt::format("{}: {}", location, record.error().message));

    const auto& framework = record->framework;
    add("framework", framework.value() ? std::optional(std::string(*framework.value())) : std::nullopt,
        framework.why().empty() ? "None of its files shows which framework saved it." : framework.why());
    for (const checkpoint::SurveyedItem& item : survey.items) {
      if (item.place.location() == location) continue;
      add("item", std::string(relative_to(item.place.location(), location)),
          fmt::format("Its format is {}. {}", item.format->id(), item.why));
    }
    for (const checkpoint::Place& nested : survey.nested) {
      add("other_checkpoint", std::string(relative_to(nested.location, location)),
          "Nothing marks it as a part of this checkpoint.");
    }
    explain_step(*record);
    explain_counters(*record);
    explain_status(record->health);
    try {
      explain_place_in_run(location, record->step.has_value());
    } catch (const Fatal& fault) {
      add("unread", std::nullopt, fmt::format("Its run could not be judged: {}.", fault.what()));
    }
    if (location == location_ && !record->step && holds_steps(location)) explain_latest();
  }

  void explain_part(const checkpoint::Survey& survey) {
    const checkpoint::SurveyedItem* holder = nullptr;
    for (const auto& [file, item] : checkpoint::owned_files(survey)) {
      if (file.location() == location_) holder = item;
    }
    for (const checkpoint::SurveyedItem& item : survey.items) {
      if (item.place.location() == location_) return add("kind", "item", std::string(item.why));
      if (holder == nullptr && item.place.directory != nullptr &&
          item.place.directory != survey.place.directory.get() && is_within(location_, item.place.location()))
        holder = &item;
    }
    add("kind", "part",
        holder != nullptr ? fmt::format("It belongs to the item {}.", name_of(holder->place.location()))
                          : "It lies in a checkpoint, and is none of its items.");
  }

  std::string why_checkpoint(const checkpoint::Survey& survey) {
    if (survey.place.directory) {
      checkpoint::DirectoryFacts& facts = storage_.layout().facts_of(*survey.place.directory);
      return checkpoint::why_start(checkpoint::start_of(facts).value_or(checkpoint::Start::none), facts);
    }
    std::string why = fmt::format("It holds weights in the format {}, or is named like a file that should.",
                                  survey.place.file_format->id());
    storage::Directory parent(storage_.context(), std::string(parent_of(survey.place.location)));
    const formats::Claims& files = storage_.layout().facts_of(parent).files();
    if (!parent.open() || std::ranges::count(files.found, name_of(survey.place.location), &formats::Claim::name) > 0)
      return why;
    return why +
           " A crawl does not open it, because its name suggests other content, or too many files beside it held no "
           "weights. Give it to `ckptdb index` as a "
           "root.";
  }

  void explain_step(const model::Checkpoint& record) {
    if (!record.step) {
      const bool has_number = checkpoint::last_number_as_step(name_of(record.location)).step.has_value();
      return add("step", std::nullopt,
                 has_number ? "The number in its name is not written like a step. --steps can vouch for it."
                            : "Its name has no number.");
    }
    add("step", std::to_string(*record.step), "It is the number in its name.");
    const model::Inferred<bool>& is_certain = record.step_is_certain;
    const std::string why = is_certain.why().empty()
                                ? "Neither a word in its name nor its files show that the number is a step."
                                : is_certain.why();
    add("step_is_certain", yes_or_no(is_certain.value() == true),
        is_certain.value() == true ? why : why + " --steps can vouch for it.");
    add("series", record.series, "It is the name without its step.");
  }

  void explain_counters(const model::Checkpoint& record) {
    const model::Counters& counters = record.counters;
    if (record.step_unit)
      add("step_unit", std::string(to_string(*record.step_unit)),
          "A word in its name, or a counter that equals the number, shows it.");
    if (!record.why_global_step.empty())
      add("global_step", counters.global_step ? std::optional(std::to_string(*counters.global_step)) : std::nullopt,
          record.why_global_step);
    if (!record.why_epoch.empty())
      add("epoch", counters.epoch ? std::optional(fmt::format("{}", *counters.epoch)) : std::nullopt, record.why_epoch);
    add("has_optimizer", yes_or_no(record.has_optimizer),
        record.has_optimizer ? "One of its items holds an optimizer's state."
                             : "No optimizer's state was found in its items.");
  }

  // The user's index also knows of the pointers in other experiments.
  void explain_pointers(db::Connection& views, const std::string& location) {
    std::set<std::string> seen;
    for (db::Connection* index : {&views, users_index_}) {
      for (const Relative& one : index != nullptr ? relatives_of(*index, location) : std::vector<Relative>()) {
        if (!seen.insert(one.location).second) continue;
        add(one.is_origin ? "made_from" : "named_by", one.location, one.why);
      }
    }
  }

  void explain_status(const model::Health& health) {
    const std::string_view usual = health.status == model::Status::complete
                                       ? "Every tensor has its shape, and every byte that it refers to exists."
                                       : "The problems below cause it.";
    add("status", std::string(to_string(health.status)), std::string(usual));
    for (const model::Problem& problem : health.problems) {
      add("problem", std::string(to_string(problem.code)),
          fmt::format("{}: {}", name_of(problem.location), problem.message));
    }
  }

  // The directory around a model with no step may be anything, even a home directory, so it is not crawled.
  void explain_place_in_run(const std::string& location, bool has_step) {
    const std::string run(parent_of(location));
    ScratchIndex scratch(users_index_, run, choices_);
    const bool is_among_others = has_step || words::kCheckpointsDirectory.has(name_of(run)) || holds_steps(run);
    if (const auto gap = scratch.scan({is_among_others ? run : location})) add("unread", std::nullopt, *gap);
    const model::RunFacts facts = db::RunFactsLoader(scratch.views()).load(run);
    const auto own = std::ranges::find(facts.checkpoints, location, &model::CheckpointFacts::location);
    if (own == facts.checkpoints.end()) return;

    const auto certainty = std::ranges::find(rows_, "step_is_certain", &Explanation::fact);
    if (!own->why_step_is_confirmed.empty() && certainty != rows_.end())
      *certainty = {"step_is_certain", "yes", std::string(own->why_step_is_confirmed)};
    const model::RunVerdict verdict(facts);
    std::optional<std::string> fault = verdict.why_not_good(*own);
    if (own->status != model::Status::complete) fault = fmt::format("Its status is {}.", to_string(own->status));
    if (!fault) fault = scratch.known_fault_in_values(*own);
    add("is_good", yes_or_no(!fault),
        fault.value_or(
            "It is complete, and neither its run's other saves, trackers and losses nor `scrub` speak against it."));
    if (own->status == model::Status::complete) explain_sample(scratch.sample(*own));
    const std::vector<const model::CheckpointFacts*>& order = verdict.order();
    if (checkpoint::names_a_starting_point(name_of(location))) {
      add("place", std::nullopt, "It is named as a job's starting point, so `latest` never tries it.");
    } else {
      add("place", fmt::format("{} of {}", std::ranges::find(order, &*own) - order.begin() + 1, order.size()),
          fmt::format("`latest` tries its run's checkpoints in this order. {}", model::why_placed(*own, order)));
    }
    explain_pointers(scratch.views(), location);
    add("run", run, "It is the directory that the checkpoint lies in.");
    explain_experiment(scratch.views(), run, location);
  }

  void explain_sample(const SampleVerdict& sample) {
    using enum SampleVerdict::Outcome;
    if (sample.outcome == sound) return add("sample", "sound", "The values that were sampled decode and are finite.");
    add("sample", sample.outcome == bad ? std::optional<std::string>("bad") : std::nullopt, sample.why);
  }

  void explain_experiment(db::Connection& views, const std::string& run, const std::string& checkpoint) {
    for (Explanation& row : explain_experiment_of({run, checkpoint, choices_}, views, users_index_))
      add(std::move(row.fact), std::move(row.value), std::move(row.evidence));
  }

  bool holds_steps(const std::string& location) {
    storage::Directory directory(storage_.context(), location);
    checkpoint::DirectoryFacts& facts = storage_.layout().facts_of(directory);
    return facts.open() && checkpoint::steps_in(facts).value_or(checkpoint::Steps::none) != checkpoint::Steps::none;
  }

  void explain_directory() {
    storage::Directory directory(storage_.context(), location_);
    checkpoint::DirectoryFacts& facts = storage_.layout().facts_of(directory);
    std::ignore = facts.open();
    const std::string why_not = checkpoint::why_start(checkpoint::Start::none, facts);
    // Any other directory may be huge, so it is not crawled.
    const bool may_be_run = !facts.files().found.empty() || holds_steps(location_) ||
                            std::ranges::any_of(facts.subdirectories() | std::views::take(kMostLooks), [](auto& below) {
                              return below.open() && checkpoint::starts_checkpoint(below).value_or(false);
                            });
    std::optional<std::string_view> below = directory.first_of(words::kCheckpointsDirectory);
    for (const auto& one : directory.subdirectories()) {
      if (!below && !may_be_run && words::kSavesDirectory.has(one->name())) below = one->name();
    }
    const bool is_explained =
        (below && explain_run(resolve_location(child_of(location_, *below)))) || (may_be_run && explain_run(location_));
    if (!is_explained) add("kind", "folder", why_not);
    for (const storage::Skipped& link : directory.skipped()) {
      if (link.entry.is_link() && !root_.options.follow_symlinks &&
          !is_within(link.entry.detail->link_target, location_)) {
        add("symlink", link.entry.name,
            link.why == storage::Skipped::Why::broken_link
                ? "It leads nowhere."
                : "It leads elsewhere, and is followed only with --follow-symlinks.");
      }
    }
  }

  void explain_latest() {
    try {
      const Latest latest = find_latest({.location = location_, .choices = choices_}, users_index_);
      std::vector<std::string> sentences = latest.remarks;
      sentences.push_back(latest.checkpoint ? latest.why : "No good checkpoint was found.");
      add("latest", latest.checkpoint, joined(sentences, " "));
    } catch (const Fatal& refusal) {
      add("latest", std::nullopt, fmt::format("`latest` refuses: {}.", refusal.what()));
    }
  }

  // Returns false if the directory holds no checkpoint.
  bool explain_run(const std::string& run) {
    ScratchIndex scratch(users_index_, run, choices_);
    const std::optional<std::string> gap = scratch.scan({run});
    const model::RunFacts facts = db::RunFactsLoader(scratch.views()).load(run);
    if (facts.checkpoints.empty()) return false;
    const std::string checkpoints = counted(std::ssize(facts.checkpoints), "checkpoint");
    run == location_
        ? add("kind", "run", fmt::format("It holds {}.", checkpoints))
        : add("kind", "experiment", fmt::format("Its subdirectory `{}` holds {}.", name_of(run), checkpoints));
    if (gap) add("unread", std::nullopt, *gap);
    explain_latest();
    explain_experiment(scratch.views(), run, "");
    return true;
  }

  void explain_archive(const storage::Entry& entry) {
    const auto top = checkpoint::open_archive(storage_.context(), {storage_.source(), location_, entry});
    const storage::ArchiveFacts* archive = entry.detail ? entry.detail->archive.get() : nullptr;
    if (top && *top) archive = (*top)->archive();
    if (archive == nullptr) return;
    add("archive", archive->location, "A tar or zip is read like a directory, and `reclaim` lists nothing in it.");
    if (archive->fault) add("unread", std::nullopt, fmt::format("{}: {}.", archive->location, archive->fault->message));
  }

  void explain_other_file(const storage::Entry& entry) {
    if (entry.kind != storage::Kind::file)
      return add("kind", "file", "It is a FIFO, a socket, a device or a broken symlink, and is never opened.");
    std::string why = "ckptdb finds no model in it, in any format that it reads.";
    if (checkpoint::resembles_a_save(entry))
      why += " Its name suggests a save all the same, so `latest` does not rule it out.";
    if (storage_.layout().may_be_item_file(location_, formats::Likelihood::possible)) {
      why +=
          " A file of tensors counts only if its keys or its name show a model, because data sets use the same "
          "formats.";
    }
    add("kind", "file", why);
  }

  // Reports the path's root, and any of its options that keep the path out of the index.
  void explain_root_options(const checkpoint::Survey* survey) {
    if (root_.location.empty()) return;
    const std::vector<db::Root> roots = db::load_roots(*users_index_);
    const model::RootOptions& options = std::ranges::find(roots, root_.location, &db::Root::location)->options;
    add("root", root_.location, "The index has this root, so its --steps, --role and --follow-symlinks apply.");
    for (std::string above = location_; above.size() > root_.location.size(); above = parent_of(above)) {
      if (!model::is_excluded(options.excludes, root_.location, above)) continue;
      return add("left_out", above, "The root's --exclude leaves it out of the index.");
    }
    const auto selected = formats::make_selected_formats(options.formats);
    for (const checkpoint::SurveyedItem& item :
         survey != nullptr ? std::span(survey->items) : std::span<const checkpoint::SurveyedItem>()) {
      if (std::ranges::any_of(selected, [&](const auto& one) { return one->id() == item.format->id(); })) continue;
      add("left_out", item.place.location(), fmt::format("The root's --formats does not name {}.", item.format->id()));
    }
  }

  const std::string& location_;
  const model::OptionChanges& choices_;
  db::Connection* users_index_;
  db::Root root_;
  RootStorage storage_;
  std::vector<Explanation> rows_;
};

}  // namespace

std::vector<Explanation> explain(const std::string& location, const model::OptionChanges& choices,
                                 db::Connection* users_index) {
  return Explainer(location, choices, users_index).explain();
}

}  // namespace ckptdb::analysis
