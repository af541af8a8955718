#pragma once

#include "checkpoint/survey.h"

namespace ckptdb::checkpoint {

// Reads the files that a survey found. Whatever is wrong with them ends up in the record's status and problems.
model::Checkpoint read(const Survey& survey, const Layout& layout);

}  // namespace ckptdb::checkpoint
