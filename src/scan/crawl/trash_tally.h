#pragma once

#include <vector>

#include "model/records.h"
#include "storage/directory.h"

namespace ckptdb::scan {

// Counts the trash in `run`, and opens none of its files. There is a folder for each checkpoint in a batch, and one for
// all the rest. A trash that cannot be listed is left out, since it is no one's fault.
std::vector<model::Folder> tally_trash(const storage::Directory& run);

}  // namespace ckptdb::scan
