#pragma once

#include <cstdint>
#include <vector>

#include "checkpoint/experiment/files.h"
#include "model/experiment.h"

// Reads the files that were found. Bad content is a warning, and costs only what cannot be read of that file.
namespace ckptdb::experiment {

model::Reading read_configs(const Files& files);

// It keeps what was logged at each of `steps`, which are sorted, or else at the step before.
model::Reading read_logs(const Files& files, const std::vector<std::int64_t>& steps);

// A reading with the set's fingerprint and errors, and nothing read yet.
model::Reading start_reading(const Files& files, model::Subject subject);

// A storage fault also takes the reading's fingerprint away.
void add_error(model::Reading& reading, const Error& error);

}  // namespace ckptdb::experiment
