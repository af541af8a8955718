#pragma once

#include "checkpoint/experiment/files.h"
#include "decode/logs/log.h"

namespace ckptdb::experiment {

// Reads a log as far as it was listed, although its job may be appending to it. Errors name the file.
Result<logs::Found> read_log_file(const FoundFile& log, storage::Source& source, const logs::Sink& sink);

}  // namespace ckptdb::experiment
