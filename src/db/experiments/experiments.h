#pragma once

#include <string>
#include <vector>

#include "db/connection/sqlite.h"
#include "db/experiments/facts.h"
#include "model/experiments/matching.h"
#include "model/experiments/state.h"

// Works out experiments when an update publishes: which directories they are, which logs are theirs, and what those
// say.
namespace ckptdb::db {

// Does all that for the places in `_stale_place`, before their runs are judged.
void refresh_experiments(Connection& index);

// Gives the refreshed experiments their latest checkpoints and settings. Their runs must have been judged.
void finish_experiments(Connection& index);

// Turns the curves that an earlier release stored for each experiment into logs, and marks every run as stale.
void upgrade_experiments(Connection& index);

// All that the index knows of one experiment, and what follows from it. Its parts refer to each other.
struct Assessment {
  Assessment(Connection& index, ExperimentLoader& loader, const std::string& experiment);
  Assessment(const Assessment&) = delete;
  Assessment& operator=(const Assessment&) = delete;

  model::ExperimentFacts facts;
  std::vector<model::ClaimedLog> logs;
  model::Joined joined;
  model::Matches matches;
  model::Progress progress;
};

// The steps of refresh_experiments(). Each adds to temp.stale_experiment.
void assign_experiments(Connection& index);
void link_logs(Connection& index, ExperimentLoader& loader, const model::Neighbours& neighbours);

// Makes the rows of the experiments in temp.stale_experiment anew, without their curves and settings.
void make_experiment_rows(Connection& index);

// Stores an experiment's curves, its saves' logged metrics, the configs in its folders and its state.
void store_assessment(Connection& index, std::int64_t experiment_id, const Assessment& assessment);

}  // namespace ckptdb::db
