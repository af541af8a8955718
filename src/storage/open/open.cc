#include "storage/open/open.h"

#include "storage/gcs/gcs.h"
#include "storage/local.h"
#include "storage/s3/s3.h"
#include "util/location.h"

namespace ckptdb::storage {

std::unique_ptr<storage::Source> open(const std::string& location, const storage::SourceOptions& options) {
  if (location.starts_with("gs://")) return gcs::open(location, options);
  if (location.starts_with("s3://")) return s3::open(location, options);
  if (is_url(location)) throw Fatal(location + ": ckptdb reads directories, gs:// and s3://, not this kind of URL");
  return storage::open_local(options);
}

}  // namespace ckptdb::storage
