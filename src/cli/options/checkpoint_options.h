#pragma once

#include <memory>
#include <vector>

#include "analysis/common/opened_checkpoint.h"
#include "cli/options/command.h"

// For the commands that read a checkpoint from storage.
namespace ckptdb::cli {

// `own`, then --follow-symlinks, --anonymous and --format.
std::vector<Option> with_reading_options(std::vector<Option> own);

// Null if there is none, or it cannot be used: these commands can do without.
std::shared_ptr<db::Connection> index_if_any(const Arguments& arguments);

// A --role with `=` is a rule, as for `index`. One without narrows a command to that role.
analysis::ReadChoices read_choices(const Arguments& arguments);
std::vector<model::Role> roles_wanted(const Arguments& arguments);

// Says so, on standard error, if it has to come from the index.
analysis::OpenedCheckpoint open_checkpoint(const analysis::CheckpointOpener& reader, const std::string& location,
                                           const model::RootOptions& options);

}  // namespace ckptdb::cli
