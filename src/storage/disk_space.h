#pragma once

#include <string>

#include "model/records.h"

namespace ckptdb::storage {

// Fails for a URL, and for a file system that gives no size.
Result<model::DiskSpace> disk_space_at(const std::string& location);

}  // namespace ckptdb::storage
