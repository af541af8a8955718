#pragma once

#include "db/connection/sqlite.h"
#include "report/history.h"
#include "report/root_states.h"

namespace ckptdb::report {

// Fills the temporary tables that the page's lists are read from. Those named `ranked_` number their rows from 0, in
// the order in which they are kept: experiments, findings, folders and trees. `listed` has each checkpoint under its
// experiment's number, `models` has the checkpoint that stands for each series, and `lineage` has what each experiment
// was made from and what was made from it. list_root_states() must have run.
void rank_for_page(db::Connection& index, const History& history, const RootFinder& roots);

}  // namespace ckptdb::report
