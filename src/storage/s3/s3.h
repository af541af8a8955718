#pragma once

#include <memory>
#include <string>

#include "storage/source.h"

namespace ckptdb::s3 {

// The bucket of an `s3://` location, on Amazon S3 or a store that speaks its API. Throws Fatal for a bad name or
// setting. Makes no request.
std::unique_ptr<storage::Source> open(const std::string& location, const storage::SourceOptions& options);

}  // namespace ckptdb::s3
