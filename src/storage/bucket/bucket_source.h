#pragma once

#include <memory>
#include <string>

#include "storage/bucket/store.h"
#include "storage/source.h"

namespace ckptdb::bucket {

// `bucket` from `s3://bucket/prefix`. Throws Fatal if no service would accept the name.
std::string bucket_name(const std::string& location);

// Presents the bucket that holds `location` as a tree of directories.
std::unique_ptr<storage::Source> open(const std::string& location, std::unique_ptr<Store> store,
                                      const storage::SourceOptions& options);

}  // namespace ckptdb::bucket
