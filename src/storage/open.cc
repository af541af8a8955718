#include "storage/open.h"

#include "source/local.h"
#include "util/location.h"

namespace ckptdb::storage {

std::unique_ptr<source::Source> open(const std::string& location, const source::SourceOptions& options) {
  if (is_url(location)) throw Fatal(location + ": ckptdb reads directories, not this kind of URL");
  return source::open_local(options);
}

}  // namespace ckptdb::storage
