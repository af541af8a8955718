#include "scan/crawl/gaps.h"

namespace ckptdb::scan {

void GapLog::add(Error error) {
  const std::scoped_lock lock(mutex_);
  if (error.cause == Cause::skipped) {
    gaps_.left_out.push_back(std::move(error.location));
  } else if (error.cause != Cause::missing) {
    gaps_.met_storage_fault |= error.cause != Cause::archived;
    gaps_.unseen.push_back(std::move(error));
  }
}

void GapLog::add(std::vector<std::string> Gaps::* list, const std::string& location) {
  const std::scoped_lock lock(mutex_);
  (gaps_.*list).push_back(location);
}

void GapLog::add_storage_fault() {
  const std::scoped_lock lock(mutex_);
  gaps_.met_storage_fault = true;
}

}  // namespace ckptdb::scan
