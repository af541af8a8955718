#pragma once

#include <map>
#include <string>

#include "db/connection/sqlite.h"
#include "report/history.h"
#include "report/root_states.h"

namespace ckptdb::report {

// The growth of their checkpoints. Runs that have since been deleted count too.
std::map<std::string, Growth> growth_by_experiment(db::Connection& index, const Change& change,
                                                   const RootFinder& roots);

// The whole change, or null if none is known. Its `lists` divide it by experiment, by each label and by root, as
// `[{"by","rows":[{"name","bytes","since","is_gone"},...]},...]`, largest first. A row with `rest` sums the smaller
// ones, and one with `is_other` is that of other files, so that each list adds up to the whole change.
std::string change_json(db::Connection& index, const History& history, const RootFinder& roots);

}  // namespace ckptdb::report
