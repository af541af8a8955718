#pragma once

#include "db/sqlite.h"

namespace ckptdb::db {

// Works out the experiments, settings and logged metrics of the runs in temp.stale, whose totals must be up to date.
void refresh_experiments(Connection& index);

// Release 1.0 let some secrets through, and knew no experiments. This redacts its documents again, and fills in what
// they and the runs say about experiments.
void upgrade_experiments(Connection& index);

}  // namespace ckptdb::db
