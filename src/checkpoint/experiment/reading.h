#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "checkpoint/experiment/files.h"
#include "decode/json/json.h"
#include "model/experiment.h"

// Reads the files that were found. Bad content is a warning, and costs only what cannot be read of that file.
namespace ckptdb::experiment {

model::Reading read_configs(const storage::Directory& folder, const FileSet& files);

// A job that is still queued has a config and no checkpoints, so the configs of every folder may name one. Returns
// false if storage failed, and the folder should be read again.
bool add_mentions_in_folder(const storage::Directory& folder, std::vector<model::Mention>& mentions);

// Thins long curves, but keeps the point at each of the sorted `steps`, or else at the step before.
model::Reading read_logs(const storage::Directory& folder, const FileSet& files, const std::vector<std::int64_t>& steps,
                         const model::Bookmarks& bookmarks);

// A reading with the set's fingerprint and errors, and nothing read yet.
model::Reading start_reading(const storage::Directory& folder, const FileSet& files, model::Subject subject);

// A storage fault also clears the reading's fingerprint, so that the next scan tries again.
void add_error(model::Reading& reading, const Error& error);

// Appends a line for each name that the settings give their job, and `/NAME` for each place that it writes to.
void add_clues(json::Value settings, std::string& clues);

}  // namespace ckptdb::experiment
