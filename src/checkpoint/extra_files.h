#pragma once

#include <string>

#include "checkpoint/survey.h"

namespace ckptdb::checkpoint {

// The files in a checkpoint that are neither tensor data nor a save's own records, such as notes, configs and the state
// of a data loader. Each line is a path from the checkpoint. Where there are many, one line stands for all their names.
std::string extra_files_of(const Survey& survey);

}  // namespace ckptdb::checkpoint
