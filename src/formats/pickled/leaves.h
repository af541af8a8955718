#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "decode/pickle/contents.h"
#include "decode/pickle/reader.h"
#include "decode/torch/archive.h"
#include "formats/pickled/proved_roles.h"
#include "formats/tensor_file.h"

// Turns the tensors of a pickle into leaves.
namespace ckptdb::pickled {

// The leaves of one file, with the roles that its structure proves and whatever is wrong with it.
formats::FileLeaves to_leaves(pickle::Contents contents, const storage::File& file, const model::ItemHints& hints,
                              RoleProver& prover);

// The same, with its imports and with the values of the counters and scores, which are read from `reader`.
formats::FileLeaves to_leaves(RangedReader& reader, torch::Archive archive, const storage::File& file,
                              const model::ItemHints& hints, RoleProver& prover);

// Adds the imports of the file at `location`, and warns if it may run code.
void add_imports(pickle::FileImports imports, const std::string& location, formats::FileLeaves& leaves);

}  // namespace ckptdb::pickled
