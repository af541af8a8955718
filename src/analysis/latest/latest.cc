#include "analysis/latest/latest.h"

#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <set>

#include "analysis/latest/scratch_index.h"
#include "analysis/values/value_reader.h"
#include "checkpoint/names.h"
#include "db/schema.h"
#include "model/experiment.h"
#include "model/problem_codes.h"
#include "scan/scan.h"
#include "storage/open/open.h"
#include "util/location.h"
#include "util/text.h"

namespace ckptdb::analysis {
namespace {

struct Choice {
  std::string location;
  std::string series;
  Amount step;
  Amount saved_at;
  std::int64_t file_bytes;
  bool lacks_commit_file;
};

// The root takes in the experiment, whose logs may show that the run diverged.
db::Root root_for(const LatestRequest& request, db::Connection* users_index) {
  db::Root root{std::string(model::experiment_of(request.location, parent_of(request.location))), {}};
  for (const db::Root& known : users_index != nullptr ? db::load_roots(*users_index) : std::vector<db::Root>()) {
    if (!is_within(request.location, known.location)) continue;
    if (is_within(root.location, known.location)) root.location = known.location;
    root.options = {.roles = known.options.roles,
                    .steps = known.options.steps,
                    .follow_symlinks = known.options.follow_symlinks,
                    .anonymous = known.options.anonymous};
  }
  root.options.follow_symlinks = request.follow_symlinks.value_or(root.options.follow_symlinks);
  root.options.anonymous = request.anonymous.value_or(root.options.anonymous);
  return root;
}

// An experiment's directory may also hold a data set, so it is crawled only if it may be a run itself. It is empty if
// there is nothing at the location.
std::vector<std::string> parts_to_scan(const std::string& location, const model::RootOptions& options) {
  const auto source =
      storage::open(location, {.follow_symlinks = options.follow_symlinks, .anonymous = options.anonymous});
  const Result<storage::Entry> entry = source->stat(location);
  if (!entry && entry.error().cause == Cause::missing) return {};
  const Result<storage::Listing> listing = source->list(location);
  if (!listing) return {location};
  std::vector<std::string> parts;
  for (const storage::Entry& below : listing->entries) {
    if (checkpoint::parse_step(below.name).step) return {location};
    if (below.kind != storage::Kind::directory || !model::is_checkpoints_directory(below.name)) continue;
    parts.push_back(child_of(location, below.name));
  }
  return parts.empty() ? std::vector{location} : parts;
}

class LatestFinder {
 public:
  LatestFinder(const LatestRequest& request, db::Connection* users_index)
      : request_(request), users_index_(users_index), root_(root_for(request, users_index)), scratch_(root_) {}

  Latest find() && {
    const std::vector<std::string> parts = parts_to_scan(request_.location, root_.options);
    if (parts.empty()) return {.remarks = {request_.location + " does not exist."}};
    latest_.saw_everything = scan::update_index({.index_file = scratch_.file(), .roots = parts}).saw_everything;
    views_ = db::open_for_reading(scratch_.file());
    if (!latest_.saw_everything) remark_on_what_was_not_read();
    std::vector<Choice> choices = load_choices(parts);
    if (choices.empty() || !choices.front().step) refuse_other_places();
    keep_wanted_series(choices);
    for (const Choice& choice : choices) {
      if (const std::optional<std::string> fault = why_not(choice, choices)) {
        latest_.remarks.push_back(fmt::format("Passed over {}: {}", name_of(choice.location), *fault));
        continue;
      }
      latest_.checkpoint = choice.location;
      remark_on_rivals(choice, choices);
      break;
    }
    return std::move(latest_);
  }

 private:
  // The order is that of `runs.last_good_checkpoint`. A part that is a symlink is a run under its real name.
  std::vector<Choice> load_choices(const std::vector<std::string>& parts) {
    std::set<std::string> runs = {request_.location};
    for (const std::string& part : parts) runs.insert(resolve_location(part));
    std::vector<Choice> choices;
    db::Statement row = views_->prepare(R"(
      SELECT checkpoint, series, step, saved_at, file_bytes,
             checkpoint_id IN (SELECT checkpoint_id FROM problems WHERE code = 'no_commit_file'), run
      FROM checkpoints WHERE checkpoint_id NOT IN (SELECT checkpoint_id FROM problems WHERE code = 'in_trash')
      ORDER BY step IS NULL, status = 'complete' AND coalesce(min_param_count, 0) = 0, step DESC, saved_at DESC, checkpoint DESC)");
    while (row.step()) {
      const bool is_lone_model = row.path(0) == request_.location && row.is_null(2);
      if (!runs.contains(row.path(6)) && !is_lone_model) continue;
      choices.push_back(
          {row.path(0), std::string(row.text(1)), row.amount(2), row.amount(3), row.integer(4), row.integer(5) != 0});
    }
    return choices;
  }

  // To say "none" here, or to name the initial weights, would make a job start from scratch.
  void refuse_other_places() {
    db::Statement row =
        views_->prepare("SELECT DISTINCT run, experiment FROM checkpoints WHERE step NOT NULL ORDER BY run");
    if (!row.step()) return;
    if (!is_within(row.path(0), request_.location)) {
      throw Fatal(fmt::format("{} is a checkpoint or a part of one. Name its run, {}", request_.location, row.path(0)));
    }
    throw Fatal(fmt::format("{} is neither a run nor an experiment. Name one under it, such as {}", request_.location,
                            row.path(1)));
  }

  void remark_on_what_was_not_read() {
    db::Statement row =
        views_->prepare("SELECT location, message FROM problems ORDER BY severity != 'error', location");
    if (row.step())
      latest_.remarks.push_back(fmt::format("Not everything could be read. {}: {}", row.path(0), row.text(1)));
  }

  static std::string series_among(const std::vector<Choice>& choices) {
    std::set<std::string> names;
    for (const Choice& choice : choices) {
      if (choice.step) names.insert("'" + choice.series + "'");
    }
    return joined(names, ", ");
  }

  // The series of `model_100.pt` is `model.pt`, and `model` will do unless a series has just that name.
  void keep_wanted_series(std::vector<Choice>& choices) {
    if (!request_.series) return;
    const std::string all = series_among(choices);
    const std::string& wanted = *request_.series;
    const bool is_exact = std::ranges::count(choices, wanted, &Choice::series) > 0;
    std::erase_if(choices, [&](const Choice& one) {
      return is_exact ? one.series != wanted : !one.series.starts_with(wanted + ".");
    });
    if (choices.empty() && !all.empty())
      latest_.remarks.push_back(fmt::format("There is no series '{}' here, only {}.", wanted, all));
  }

  std::optional<std::string> why_not(const Choice& choice, const std::vector<Choice>& choices) {
    if (std::optional<std::string> fault = why_not_good(choice)) return fault;
    const auto is_committed_sibling = [&](const Choice& other) {
      return other.series == choice.series && !other.lacks_commit_file && !why_not_good(other);
    };
    if (choice.lacks_commit_file && std::ranges::any_of(choices, is_committed_sibling)) {
      return "It lacks the commit file that other steps have.";
    }
    if (std::optional<std::string> fault = known_fault_in_values(choice)) return fault;
    return request_.deep ? fault_in_values(choice) : std::nullopt;
  }

  // Values in a form that cannot be decoded are no reason to lose the step, but values that storage would not give are.
  std::optional<std::string> fault_in_values(const Choice& choice) {
    const CheckpointRead read = read_values_at(choice.location, choice.location, root_.options);
    if (const std::optional<model::Problem> fault = read ? first_value_fault(*read) : std::nullopt)
      return fault->message;
    const std::optional<model::Problem> problem = first_value_problem(read);
    if (!problem) return std::nullopt;
    if (read && !model::info_of(problem->code).is_storage_fault) {
      latest_.remarks.push_back(
          fmt::format("Not all values were checked. {}: {}", problem->location, problem->message));
      return std::nullopt;
    }
    latest_.saw_everything = false;
    return fmt::format("{}: {}", problem->location, problem->message);
  }

  std::optional<std::string> why_not_good(const Choice& choice) {
    db::Statement row = views_->prepare(R"(
      SELECT coalesce(not_good_because, 'Its status is ' || status || '.') FROM checkpoints WHERE checkpoint = ? AND NOT is_good)");
    return row.with(db::Path{choice.location}).step() ? row.optional_text(0) : std::nullopt;
  }

  std::optional<std::string> known_fault_in_values(const Choice& choice) {
    if (users_index_ == nullptr) return std::nullopt;
    db::Statement row = users_index_->prepare(R"(
      SELECT not_good_because FROM checkpoints WHERE checkpoint = ? AND saved_at = ? AND file_bytes = ? AND scrubbed_at NOT NULL)");
    return row.with(db::Path{choice.location}, choice.saved_at, choice.file_bytes).step() ? row.optional_text(0)
                                                                                          : std::nullopt;
  }

  void remark_on_rivals(const Choice& chosen, const std::vector<Choice>& choices) {
    const auto is_other_series = [&](const Choice& other) { return other.step && other.series != chosen.series; };
    if (chosen.step && std::ranges::any_of(choices, is_other_series)) {
      latest_.remarks.push_back(
          fmt::format("There are several series here: {}. Choose one with --series.", series_among(choices)));
    }
    const auto later = std::ranges::find_if(choices, [&](const Choice& other) {
      return other.series == chosen.series && other.step < chosen.step && other.saved_at > chosen.saved_at;
    });
    if (later == choices.end()) return;
    latest_.remarks.push_back(fmt::format("{} was written after {}, so the run may have been started again.",
                                          name_of(later->location), name_of(chosen.location)));
  }

  const LatestRequest& request_;
  db::Connection* users_index_;
  db::Root root_;
  ScratchIndex scratch_;
  std::unique_ptr<db::Connection> views_;
  Latest latest_;
};

}  // namespace

Latest find_latest(const LatestRequest& request, db::Connection* users_index) {
  return LatestFinder(request, users_index).find();
}

}  // namespace ckptdb::analysis
