#pragma once

#include <memory>
#include <string>

#include "storage/source.h"

namespace ckptdb::storage {

// The kind of storage that holds `location`. Throws Fatal for a URL of no known kind. Makes no request.
std::unique_ptr<storage::Source> open(const std::string& location, const storage::SourceOptions& options = {});

}  // namespace ckptdb::storage
