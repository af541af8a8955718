#pragma once

#include <memory>

#include "storage/source.h"

namespace ckptdb::storage {

// Mounted file systems. Unless `follow_symlinks` is set, no path may lead through a symlink, so that swapping a
// directory for a link during a scan cannot pull in files from elsewhere.
std::unique_ptr<Source> open_local(const SourceOptions& options);

// A user's name, or the number if it has none.
std::optional<std::string> owner_name(std::uint32_t owner);

}  // namespace ckptdb::storage
