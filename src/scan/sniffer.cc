#include "scan/sniffer.h"

#include "checkpoint/tally.h"

namespace ckptdb::scan {

Result<bool> RememberingSniffer::sniff(const source::File& file, const Judge& judge) {
  const std::string& location = file.location();
  const model::Fingerprint fingerprint = checkpoint::fingerprint_of(file.entry());
  if (job_.known.verdicts.see(location, fingerprint)) return job_.known.verdicts.find(location)->flag;
  CKPTDB_TRY(earlier_fault(location));

  Result<bool> is_item = Sniffer::sniff(file, judge);
  if (is_item) {
    job_.findings.push(model::Verdict{location, *is_item, fingerprint}, kSmallFindingBytes);
  } else if (is_item.error().cause == Cause::changed) {
    const Result<source::Entry> now = job_.view.source->stat(location);
    if (!now && now.error().cause == Cause::missing) return false;  // Rotated away, which is no fault.
  } else {
    const std::scoped_lock lock(mutex_);
    faults_.emplace(location, is_item.error());
  }
  return is_item;
}

Result<> RememberingSniffer::earlier_fault(const std::string& location) {
  const std::scoped_lock lock(mutex_);
  const auto found = faults_.find(location);
  return found != faults_.end() ? fail(found->second) : Result<>();
}

}  // namespace ckptdb::scan
