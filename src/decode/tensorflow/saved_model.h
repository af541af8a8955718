#pragma once

#include <set>
#include <string>

#include "util/ranged_reader.h"

namespace ckptdb::tensorflow {

// The other files that loading a `saved_model.pb` needs.
struct SavedModel {
  bool needs_variables = false;  // A frozen graph has its weights as constants instead.
  std::set<std::string> assets;  // Names in the folder `assets`.
};

// Steps over the graphs themselves.
Result<SavedModel> read_saved_model(RangedReader& file);

}  // namespace ckptdb::tensorflow
