#pragma once

#include "checkpoint/survey.h"

namespace ckptdb::checkpoint {

// Reads the files that a survey found. Whatever is wrong with them ends up in the record's status and problems.
model::Checkpoint read(const Survey& survey);

// As read(), but a checkpoint that looks bad is listed again first, in case it is only being written, moved or
// deleted. Cause::missing if it turns out to be gone.
Result<model::Checkpoint> read_settled(const Survey& survey, const Layout& layout);

}  // namespace ckptdb::checkpoint
