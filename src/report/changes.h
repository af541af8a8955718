#pragma once

#include <map>
#include <string>

#include "db/connection/sqlite.h"
#include "report/history.h"
#include "report/root_states.h"

namespace ckptdb::report {

// Growth since the baseline, in bytes. Runs that have since been deleted count too.
std::map<std::string, double> growth_by_experiment(db::Connection& index, const History& history,
                                                   const RootFinder& roots);

// The same by experiment, by each label and by root, as `[{"by","rows":[{"name","bytes","is_gone"},...]},...]`. The
// largest changes come first. A last row with `rest` sums the others, so that each list adds up to the whole change.
std::string changes_json(db::Connection& index, const History& history, const RootFinder& roots);

}  // namespace ckptdb::report
