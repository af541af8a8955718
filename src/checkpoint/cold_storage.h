#pragma once

#include "checkpoint/survey.h"

namespace ckptdb::checkpoint {

// Fails if an object of the checkpoint is in cold storage. Some stores list a restored object as archived, so one byte
// of each such object is asked for, up to a limit.
Result<> require_online(const Survey& survey);

}  // namespace ckptdb::checkpoint
