#include "analysis/latest/latest.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <memory>
#include <set>

#include "analysis/latest/other_saves.h"
#include "analysis/latest/scratch_index.h"
#include "analysis/values/sampler.h"
#include "analysis/values/value_reader.h"
#include "checkpoint/names.h"
#include "db/queries/values.h"
#include "db/update/run_facts.h"
#include "db/writers/readings.h"
#include "model/experiment.h"
#include "model/frameworks.h"
#include "model/health/resume_order.h"
#include "model/health/siblings.h"
#include "model/health/verdict.h"
#include "model/problem_codes.h"
#include "model/words.h"
#include "util/location.h"
#include "util/text.h"

namespace ckptdb::analysis {
namespace {

using Choice = model::CheckpointFacts;
using Choices = std::vector<const Choice*>;

struct Places {
  std::set<std::string> runs;        // The location, and its `checkpoints/` with symlinks resolved.
  std::vector<std::string> to_scan;  // Empty if there is nothing at the location.
  OlderSteps older{};
};

// An experiment's directory may also hold a data set, so it is crawled only if it may be a run itself.
Places places_at(const std::string& location, const model::RootOptions& options) {
  const RootStorage storage({location, options});
  const Result<storage::Entry> entry = storage.source().stat(location);
  if (!entry && entry.error().cause == Cause::missing) return {};
  Result<storage::Listing> listing = storage.source().list(location);
  if (!listing) return {{location}, {location}};
  Places places{.runs = {location}, .to_scan = {}};
  bool has_steps = false;
  for (const storage::Entry& below : listing->entries) {
    has_steps |= checkpoint::parse_step(below.name).step.has_value();
    const bool holds_saves =
        words::kCheckpointsDirectory.has(below.name) || model::is_known_for(model::kMoreSteps, below.name);
    has_steps |= below.kind == storage::Kind::file &&
                 storage.layout().may_be_item_file(below.name, formats::Likelihood::possible);
    if (below.kind != storage::Kind::directory || !holds_saves) continue;
    places.to_scan.push_back(child_of(location, below.name));
    const std::string& run = *places.runs.insert(resolve_location(places.to_scan.back())).first;
    if (Result<storage::Listing> steps = storage.source().list(run))
      places.older.add_run(run, std::move(*steps), storage);
  }
  if (has_steps || places.to_scan.empty()) places.to_scan.push_back(location);
  places.older.add_run(location, std::move(*listing), storage);
  return places;
}

struct JudgedRun {
  explicit JudgedRun(model::RunFacts run) : facts(std::move(run)), verdict(facts) {}

  model::RunFacts facts;
  model::RunVerdict verdict;
};

class LatestFinder {
 public:
  LatestFinder(const LatestRequest& request, db::Connection* users_index)
      : request_(request),
        users_index_(users_index),
        scratch_(users_index, request.location, request.choices),
        root_(scratch_.root()) {}

  Latest find() && {
    const Places places = places_at(request_.location, root_.options);
    if (places.to_scan.empty()) {
      refuse_absent_storage(request_.location, root_, users_index_);
      return {.remarks = {request_.location + " does not exist."}};
    }
    if (!places.older.empty() && choose_among_newest(places)) return std::move(latest_);
    const bool is_settled = choose_in(places.to_scan, places.runs);
    // Saves may also lie beside an experiment's `checkpoints/`.
    if (!is_settled && places.to_scan.back() != request_.location) choose_in({request_.location}, places.runs);
    return std::move(latest_);
  }

 private:
  // Returns the checkpoints to choose from, and adds their directories to `runs`.
  Choices scan(const std::vector<std::string>& to_scan, std::set<std::string>& runs, const OlderSteps& hidden) {
    latest_ = {};
    runs_.clear();
    value_faults_.clear();
    ruled_out_.clear();
    sampled_sound_.clear();
    doubt_if(scratch_.scan(to_scan, {}, hidden));
    if (std::optional<std::string> run = only_run_below(runs)) runs.insert(std::move(*run));
    add_folders_of_last_saves(runs);
    Choices choices = load_choices(runs);
    std::erase_if(choices, [&](const Choice* one) {
      return one->location != request_.location && checkpoint::names_a_starting_point(name_of(one->location));
    });
    return choices;
  }

  Choices in_order(Choices choices) {
    keep_wanted_series(choices);
    return model::in_resume_order(std::move(choices));
  }

  // Only all the steps together show whether their times are those of a copy, and whether a model is foreign to them.
  static bool is_placed_by_all_steps(const Choice& other, const Choice& chosen) {
    return other.is_resumable() &&
           (other.made_at() > chosen.made_at() + model::kOneCopySeconds ||
            (other.architecture != chosen.architecture && !other.step && !model::is_further(chosen, other)));
  }

  // Returns false if the older steps must be read too.
  bool choose_among_newest(const Places& places) {
    std::set<std::string> runs = places.runs;
    const Choices choices = in_order(scan(places.to_scan, runs, places.older));
    const auto good = std::ranges::find_if(choices, [&](const Choice* one) { return verdict_on(*one).is_good(*one); });
    // Whether a log belongs to the run, and which steps it condemns, depends on all the saves.
    if (good == choices.end() || db::has_log_that_ends_badly(scratch_.views())) return false;
    if (std::ranges::any_of(choices, [&](const Choice* one) { return is_placed_by_all_steps(*one, **good); }))
      return false;
    const RootStorage storage(root_);
    for (const auto& [location, run] : runs_) {
      if (!places.older.cannot_outrank(**good, run.facts, run.verdict, storage)) return false;
    }
    if (first_good(choices) != *good) return false;
    const OtherSaves others(scratch_.views(), root_, request_.location, runs);
    if (why_possibly_killed(**good, choices, others)) return false;
    settle_on(**good, choices, others, places.older);
    return latest_.is_certain;
  }

  void settle_on(const Choice& chosen, const Choices& choices, const OtherSaves& others, const OlderSteps& hidden) {
    latest_.checkpoint = chosen.location;
    latest_.why = model::why_placed(chosen, choices);
    if (const auto why = why_possibly_killed(chosen, choices, others)) {
      throw Fatal(fmt::format("cannot tell whether {} is whole. {} If it was meant to be so, load it by its name",
                              chosen.location, *why));
    }
    refuse_if_rivalled(chosen, choices);
    remark_on_rivals(chosen, choices);
    remark_on_archive(chosen);
    if (latest_.is_certain) doubt_if(others.unread_save_after(chosen, hidden));
  }

  // Returns false if a scan of the whole location might give another answer.
  bool choose_in(const std::vector<std::string>& to_scan, std::set<std::string> runs) {
    Choices choices = scan(to_scan, runs, {});
    const OtherSaves others(scratch_.views(), root_, request_.location, runs);
    if (std::ranges::none_of(choices, [](const Choice* one) { return one->step.has_value(); })) {
      others.refuse_steps_elsewhere();
    }
    choices = in_order(std::move(choices));
    const Choice* chosen = first_good(choices);
    const bool was_certain = latest_.is_certain;
    if (chosen != nullptr) settle_on(*chosen, choices, others, {});
    if (!was_certain) return true;
    if (chosen != nullptr) return latest_.is_certain;
    // If no checkpoint is found, the job starts from scratch. So every save under the location must be ruled out first.
    for (const Choice* choice : choices) {
      if (latest_.is_certain) doubt_if(why_not_ruled_out(*choice));
    }
    if (latest_.is_certain && to_scan.back() == request_.location) {
      others.refuse_checkpoints_elsewhere();
      doubt_if(others.any_unread_archive());
      if (latest_.is_certain) doubt_if(others.any_unread_save());
    }
    return false;
  }

  // A project's or a logger's folder may hold one run. Weights alone with no step may be a new job's starting point.
  std::optional<std::string> only_run_below(const std::set<std::string>& runs) {
    db::Statement row = scratch_.views().prepare(R"(
      SELECT run, max(step_is_certain OR has_optimizer), min(archive NOT NULL) AS is_packed FROM checkpoints
      GROUP BY run ORDER BY is_packed)");
    std::vector<std::string> found;
    for (bool has_plain_run = false; row.step();) {
      // An archive beside a run is taken for its backup.
      if (has_plain_run && row.integer(2) != 0) break;
      if (!runs.contains(row.path(0)) && row.integer(1) == 0) continue;
      found.push_back(row.path(0));
      has_plain_run = row.integer(2) == 0;
    }
    if (found.size() != 1 || runs.contains(found[0]) || !is_within(found[0], request_.location)) return std::nullopt;
    const std::string_view path = relative_to(found[0], request_.location);
    const auto names_input = [](std::string_view name) {
      return words::kInput.has_word_of(name) || words::kStartingPoint.has_word_of(name) ||
             words::kBase.has_word_of(name) || words::kOrigin.has_word_of(name);
    };
    if (std::ranges::any_of(split(path, '/'), names_input)) return std::nullopt;
    latest_.remarks.push_back(fmt::format("The only run here is {}.", path));
    return found[0];
  }

  // A job that writes `step-600/model.pt` may end with `final/model.pt`, which is a run of its own to the index.
  void add_folders_of_last_saves(std::set<std::string>& runs) {
    for (db::Statement row = scratch_.views().prepare("SELECT run FROM runs WHERE first_step IS NULL"); row.step();) {
      const std::string folder = row.path(0);
      const std::string name = lowercase(name_of(folder));
      if (runs.contains(std::string(parent_of(folder))) && words::kChosenStep.has_word_of(name) &&
          !words::kBest.has(name))
        runs.insert(folder);
    }
  }

  // The index calls a save partial only if it can prove that. A job must not resume from one that may be.
  static std::optional<std::string> why_possibly_killed(const Choice& chosen, const Choices& choices,
                                                        const OtherSaves& others) {
    if (chosen.is_committed) return std::nullopt;
    Choices series;
    std::ranges::copy_if(choices, std::back_inserter(series), [&](const Choice* one) {
      return one->series == chosen.series && parent_of(one->location) == parent_of(chosen.location);
    });
    std::ranges::sort(series, {}, &Choice::position);
    model::Reasons partial = model::find_partial_steps(series);
    const auto tensors = [](const Choice* one) { return one->param_tensors + one->optimizer_tensors; };
    // One earlier save does not show that a side file belongs to every step.
    if (!chosen.step_is_certain && partial.contains(&chosen) &&
        (series.size() > 2 || tensors(&chosen) < tensors(series.front())))
      return std::move(partial[&chosen]);
    if (const auto folders = others.steps_taken_for_runs(chosen);
        series.size() == 1 && !folders.empty() && folders.begin()->first < chosen.step)
      return fmt::format("The earlier step {} has numbered files that it lacks.", name_of(folders.begin()->second));
    // No file tells a first save that was killed after its weights from a save of weights alone.
    const auto is_other_step = [&](const Choice* one) { return one != &chosen && one->step; };
    if (!model::kTrainersStep.has(chosen.location) || chosen.has_optimizer ||
        std::ranges::any_of(choices, is_other_step))
      return std::nullopt;
    return "It is the run's only step, and holds weights but nothing that a trainer writes after them.";
  }

  void doubt_if(std::optional<std::string> reason) {
    if (!reason) return;
    latest_.is_certain = false;
    latest_.remarks.push_back(std::move(*reason));
  }

  const Choice* first_good(const Choices& choices) {
    for (const Choice* choice : choices) {
      std::optional<std::string> fault = why_not(*choice);
      if (!fault) fault = fault_in_same_step(*choice, choices);
      if (!fault) return choice;
      latest_.remarks.push_back(fmt::format("Passed over {}: {}", name_of(choice->location), *fault));
      latest_.is_certain &= choice->status != model::Status::unreadable;
    }
    return nullptr;
  }

  // The files of one step, such as `actor_300` and `critic_300`, are resumed from together.
  std::optional<std::string> fault_in_same_step(const Choice& choice, const Choices& choices) {
    int looks_left = 3;
    for (const Choice* other : choices) {
      const bool is_part = other != &choice && choice.step && other->step == choice.step &&
                           other->status == model::Status::complete && other->step_is_certain == choice.step_is_certain;
      if (!is_part || --looks_left < 0) continue;
      if (const std::optional<std::string>& fault = value_fault_of(*other)) {
        return fmt::format("{} belongs to the same step. {}", name_of(other->location), *fault);
      }
    }
    return std::nullopt;
  }

  bool has_only_whole_items(const Choice& choice) {
    return scratch_.views()
               .cached("SELECT min(status = 'complete') FROM items WHERE checkpoint_id = ?")
               .integer_for(choice.id) == 1;
  }

  // Logs and siblings can make a checkpoint suspect, but only its own files show that it cannot be resumed from.
  std::optional<std::string> why_not_ruled_out(const Choice& choice) {
    const std::string_view name = name_of(choice.location);
    if (choice.has_problem(model::Code::still_changing)) return fmt::format("{} is being written.", name);
    if (choice.status == model::Status::damaged && has_only_whole_items(choice)) {
      return fmt::format("{} lacks a file that its framework writes, but its tensors are whole.", name);
    }
    if (choice.has_problem(model::Code::lfs_pointer)) return fmt::format("{} needs `git lfs pull`.", name);
    if (choice.status != model::Status::complete || choice.is_in_trash() || choice.lacks_needed_commit() ||
        ruled_out_.contains(&choice)) {
      return std::nullopt;
    }
    const SampleVerdict verdict = sample(choice);
    if (verdict.outcome == SampleVerdict::Outcome::bad && !verdict.is_only_infinite) return std::nullopt;
    return fmt::format("{} is complete and no NaN was found in it, so training may be able to resume from it.", name);
  }

  // The location may itself be a model without a step, which belongs to the run in its parent directory.
  Choices load_choices(std::set<std::string> runs) {
    const std::string above(parent_of(request_.location));
    runs.insert(above);
    db::RunFactsLoader loader(scratch_.views());
    Choices choices;
    for (const std::string& run : runs) {
      for (const Choice& one : runs_.try_emplace(run, loader.load(run)).first->second.facts.checkpoints) {
        if (run != above || (one.location == request_.location && !one.step)) choices.push_back(&one);
      }
    }
    if (!choices.empty() && std::ranges::all_of(choices, &Choice::is_in_trash)) {
      throw Fatal(fmt::format("{} is named like a manager's trash. Name the run that it lies in", request_.location));
    }
    return choices;
  }

  static std::string series_among(const Choices& choices, bool only_steps) {
    std::set<std::string> names;
    for (const Choice* choice : choices) {
      if (choice->step || !only_steps) names.insert("'" + choice->series + "'");
    }
    return joined(names, ", ");
  }

  // The series of `model_100.pt` is `model.pt`. `--series model` matches it too, unless a series is called `model`.
  void keep_wanted_series(Choices& choices) {
    if (!request_.series) return;
    const std::string all = series_among(choices, false);
    const std::string& wanted = *request_.series;
    const bool is_exact = std::ranges::count(choices, wanted, &Choice::series) > 0;
    std::erase_if(choices, [&](const Choice* one) {
      return is_exact ? one->series != wanted : !one->series.starts_with(wanted + ".");
    });
    if (choices.empty() && !all.empty()) doubt_if(fmt::format("There is no series '{}' here, only {}.", wanted, all));
  }

  std::optional<std::string> why_not(const Choice& choice) {
    if (choice.status != model::Status::complete) return fmt::format("Its status is {}.", to_string(choice.status));
    std::optional<std::string> fault = verdict_on(choice).why_not_good(choice);
    if (fault && !verdict_on(choice).is_in_doubt(choice)) return fault;
    if (!fault || value_fault_of(choice)) return value_fault_of(choice);
    if (!request_.deep && !sampled_sound_.contains(&choice))
      throw Fatal(fmt::format("cannot tell whether {} is good. {} Or add --deep", choice.location, *fault));
    latest_.remarks.push_back(fmt::format("The weights of {} are finite, which overrules this: {}",
                                          name_of(choice.location), verdict_on(choice).why_in_doubt(choice)));
    return std::nullopt;
  }

  [[nodiscard]] const model::RunVerdict& verdict_on(const Choice& choice) const {
    return runs_.at(std::string(parent_of(choice.location))).verdict;
  }

  void refuse_if_rivalled(const Choice& chosen, const Choices& choices) {
    for (const Choice* rival : model::later_rivals(chosen, choices)) {
      if (!verdict_on(*rival).is_good(*rival) || value_fault_of(*rival)) continue;
      throw Fatal(fmt::format(
          "cannot choose between {} and {}, which is behind it but was written long after it. If the run was "
          "rolled back, move the abandoned steps away. Otherwise move {} away",
          chosen.location, name_of(rival->location), name_of(rival->location)));
    }
  }

  const std::optional<std::string>& value_fault_of(const Choice& choice) {
    const auto [known, is_new] = value_faults_.try_emplace(&choice);
    std::optional<std::string>& fault = known->second;
    if (is_new) fault = scratch_.known_fault_in_values(choice);
    if (is_new && !fault) fault = request_.deep ? fault_in_values(choice) : fault_in_sample(choice);
    return fault;
  }

  SampleVerdict sample(const Choice& choice) {
    SampleVerdict verdict = scratch_.sample(choice);
    if (verdict.is_billed)
      latest_.remarks.push_back(
          fmt::format("{} is in cold storage, so its sample is billed.", name_of(choice.location)));
    return verdict;
  }

  std::optional<std::string> fault_in_sample(const Choice& choice) {
    SampleVerdict verdict = was_scrubbed(choice) ? SampleVerdict{SampleVerdict::Outcome::sound} : sample(choice);
    if (verdict.outcome == SampleVerdict::Outcome::sound) {
      sampled_sound_.insert(&choice);
      return std::nullopt;
    }
    if (verdict.outcome == SampleVerdict::Outcome::not_judged) {
      latest_.remarks.push_back(
          fmt::format("The values of {} were not checked. {}", name_of(choice.location), verdict.why));
      return std::nullopt;
    }
    latest_.is_certain &= verdict.outcome == SampleVerdict::Outcome::bad;
    if (!verdict.is_only_infinite) ruled_out_.insert(&choice);
    return std::move(verdict.why);
  }

  // Whether `scrub` has decoded the weights in the very files that are there now.
  bool was_scrubbed(const Choice& choice) {
    const Amount id = users_index_ != nullptr
                          ? db::checkpoint_with_values(*users_index_, scratch_.views(), choice.location)
                          : std::nullopt;
    return id &&
           users_index_->prepare("SELECT non_finite_count FROM checkpoints WHERE checkpoint_id = ?").integer_for(*id) ==
               0;
  }

  // A checkpoint is still chosen if ckptdb has no decoder for its values, but not if storage failed to read them.
  std::optional<std::string> fault_in_values(const Choice& choice) {
    const CheckpointRead read = read_values_at(choice.location, choice.location, root_.options);
    if (const std::optional<model::Problem> fault = read ? first_value_fault(*read) : std::nullopt) {
      if (fault->code != model::Code::non_finite_weights) ruled_out_.insert(&choice);
      return fault->message;
    }
    const std::optional<model::Problem> problem = first_value_problem(read);
    if (!problem) return std::nullopt;
    if (read && !model::info_of(problem->code).is_storage_fault) {
      latest_.remarks.push_back(
          fmt::format("Not all values were checked. {}: {}", problem->location, problem->message));
      return std::nullopt;
    }
    latest_.is_certain = false;
    return fmt::format("{}: {}", problem->location, problem->message);
  }

  void remark_on_archive(const Choice& chosen) {
    db::Statement row = scratch_.views().prepare("SELECT archive FROM checkpoints WHERE checkpoint_id = ?");
    if (row.with(chosen.id).step() && !row.is_null(0))
      latest_.remarks.push_back(fmt::format("Unpack {} before resuming from it.", row.path(0)));
  }

  void remark_on_rivals(const Choice& chosen, const Choices& choices) {
    const auto is_other_series = [&](const Choice* other) { return other->step && other->series != chosen.series; };
    if (chosen.step && std::ranges::any_of(choices, is_other_series)) {
      latest_.remarks.push_back(
          fmt::format("There are several series here: {}. Choose one with --series.", series_among(choices, true)));
    }
    const auto further = std::find_if(std::ranges::find(choices, &chosen), choices.end(), [&](const Choice* other) {
      return other->status == model::Status::complete && other->has_weights &&
             (other->step_is_certain || !other->step) && model::is_further(*other, chosen);
    });
    if (further != choices.end()) {
      const std::string usual = (*further)->is_resumable() == chosen.is_resumable()
                                    ? "It is from an earlier attempt, or another run."
                                    : "It holds no optimizer state.";
      latest_.remarks.push_back(fmt::format("Passed over {}: {}", name_of((*further)->location),
                                            verdict_on(**further).why_not_good(**further).value_or(usual)));
    }
    const auto later = std::ranges::find_if(choices, [&](const Choice* other) {
      return other->series == chosen.series && other->position() < chosen.position() &&
             other->written_at > chosen.written_at;
    });
    if (later == choices.end()) return;
    latest_.remarks.push_back(fmt::format("{} was written after {}, so the run may have been started again.",
                                          name_of((*later)->location), name_of(chosen.location)));
  }

  const LatestRequest& request_;
  db::Connection* users_index_;
  ScratchIndex scratch_;
  const db::Root& root_;
  std::map<std::string, JudgedRun> runs_;
  std::map<const Choice*, std::optional<std::string>> value_faults_;
  std::set<const Choice*> ruled_out_;  // Checkpoints that were just found to hold NaN or corrupt data.
  std::set<const Choice*> sampled_sound_;
  Latest latest_;
};

}  // namespace

void refuse_broken_symlinks(const std::string& typed) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  for (fs::path path = is_url(typed) ? "" : typed; path.has_relative_path(); path = path.parent_path()) {
    if (fs::is_symlink(path, ignored) && !fs::exists(path, ignored)) {
      throw Fatal(fmt::format("{} is a symlink that leads nowhere", path.string()));
    }
  }
}

Latest find_latest(const LatestRequest& request, db::Connection* users_index) {
  return LatestFinder(request, users_index).find();
}

}  // namespace ckptdb::analysis
