#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/common/scope.h"
#include "model/experiment.h"

// Sets experiments side by side: what differs in their settings, and how well they did.
namespace ckptdb::analysis {

// SQL that orders rows of `settings`. If two configs have the same setting, the one nearer the experiment's directory
// wins.
inline constexpr std::string_view kNearestConfigFirst =
    "length(document) - length(replace(document, '/', '')), document";

struct Goal {
  std::string metric;
  bool wants_max = false;
};

struct ComparedExperiment {
  std::string location;
  std::vector<db::Value> settings;  // One value for each of SweepTable::setting_names.
  // With a goal, the good checkpoint at which its metric is best. Without one, the latest checkpoint.
  std::optional<std::string> checkpoint;

  // The rest is only filled in with a goal.
  std::optional<double> best_value;
  Amount best_step;
  std::optional<double> checkpoint_value;
  std::optional<std::string> best_of;  // The checkpoint, if the best value is its own.
};

struct SweepTable {
  std::vector<std::string> setting_names;  // Those that best tell the experiments apart come first.
  std::size_t settings_left_out = 0;
  std::vector<ComparedExperiment> experiments;  // With a goal, best first. Otherwise by name.
};

struct CompareRequest {
  std::vector<Scope> scopes;
  std::optional<Goal> goal;
  std::vector<std::string> setting_globs;  // If empty, the settings that differ are shown.
  std::size_t most_settings = 0;
};

// Fills in what the experiment reached by this goal.
// The best value may be in the curve, or in a checkpoint's own metrics. The earliest step wins a tie. What was logged
// after a divergence does not count, since Hugging Face's Trainer then logs a loss of 0.
void find_best(db::Connection& index, const Goal& goal, ComparedExperiment& experiment);

using Settings = std::map<std::string, db::Value>;

// Two fits may share a directory. The best value is then shown with these settings of the save that reached it, in
// place of the experiment's.
Settings own_settings_of_best(db::Connection& index, const ComparedExperiment& experiment);

// Throws Fatal, with suggestions, if none of the experiments has the goal's metric.
SweepTable compare_experiments(db::Connection& index, const CompareRequest& request);

// The loss that most of the experiments have, if any has one. A validation loss wins a tie.
std::optional<std::string> usual_loss(db::Connection& index, std::span<const ComparedExperiment> experiments);

// The stored points of a metric's curve in order of step, or else the checkpoints' own values of it.
std::vector<model::Point> points_of(db::Connection& index, const std::string& experiment, const std::string& metric);

}  // namespace ckptdb::analysis
