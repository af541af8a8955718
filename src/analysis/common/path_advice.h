#pragma once

#include <string>

#include "storage/source.h"

namespace ckptdb::analysis {

// What to add to the message that `location` is no checkpoint. It is empty unless that is a directory.
std::string advice_for_directory(storage::Source& source, const std::string& location);

}  // namespace ckptdb::analysis
