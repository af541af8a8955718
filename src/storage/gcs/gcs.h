#pragma once

#include <memory>
#include <string>

#include "storage/source.h"

namespace ckptdb::gcs {

// The Google Cloud Storage bucket of a `gs://` location. Throws Fatal for a bad name or setting. Makes no request.
std::unique_ptr<storage::Source> open(const std::string& location, const storage::SourceOptions& options);

}  // namespace ckptdb::gcs
