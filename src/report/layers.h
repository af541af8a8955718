#pragma once

#include <cstdint>
#include <string>

#include "db/connection/sqlite.h"

namespace ckptdb::report {

// The RMS of a ranked experiment's weights by layer, at about `most_steps` of its scrubbed steps. Each model of each
// series has a map, and where maps or rows must be cut, those with NaN stay. The JSON is
// `{"maps":[...],"left_out":[TITLE...]}`. A map has `title`, `steps`, their `total`, the `prefix` that its layers
// share, `left_out` layers and `rows`. A row has `name`, `rms` (null where the layer is missing, and "nan" where any
// value is not finite) and `same`: the positions at which its digests equal those of the step before.
std::string layers_json(db::Connection& index, std::int64_t number, std::int64_t most_steps);

}  // namespace ckptdb::report
