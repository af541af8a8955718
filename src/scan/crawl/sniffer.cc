#include "scan/crawl/sniffer.h"

#include "checkpoint/tally.h"

namespace ckptdb::scan {

Result<bool> RememberingSniffer::sniff(const storage::File& file, const Judge& judge) {
  const std::string& location = file.location();
  const model::Fingerprint fingerprint = checkpoint::fingerprint_of(file.entry());
  if (job_.known.sniffs.see(location, fingerprint)) return job_.known.sniffs.find(location)->flag;
  const Hash key = Hasher().add(location).add(fingerprint).finish();
  if (std::optional<Result<bool>> answer = earlier_answer(key)) return std::move(*answer);

  Result<bool> is_item = Sniffer::sniff(file, judge);
  if (is_item) job_.records.push(model::SniffResult{location, *is_item, fingerprint}, kSmallRecordBytes);
  if (!is_item && is_item.error().cause == Cause::changed) {
    const Result<storage::Entry> now = job_.context.source->stat(location);
    if (!now && now.error().cause == Cause::missing) return false;  // Rotated away, which is no fault.
  }
  const std::scoped_lock lock(mutex_);
  answers_.emplace(key, is_item);
  return is_item;
}

std::optional<Result<bool>> RememberingSniffer::earlier_answer(const Hash& file) {
  const std::scoped_lock lock(mutex_);
  const auto found = answers_.find(file);
  if (found == answers_.end()) return std::nullopt;
  return std::make_optional(found->second);
}

}  // namespace ckptdb::scan
