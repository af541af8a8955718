#include "storage/archive/deflated_member.h"

#include <algorithm>
#include <list>
#include <memory>
#include <mutex>

#include "decode/zip/inflater.h"
#include "util/limits.h"

namespace ckptdb::archive {
namespace {

class SeekPoints {
 public:
  // A copy of the point that is closest behind `offset`. A point where a read ended serves only once.
  std::unique_ptr<zip::Inflater> take(const Hash& member, std::int64_t offset) {
    const auto reach = [&](const Point& one) {
      return one.member == member && one.inflater->bytes_out() <= offset ? one.inflater->bytes_out() : -1;
    };
    const std::scoped_lock lock(mutex_);
    const auto best = std::ranges::max_element(points_, {}, reach);
    if (best == points_.end() || reach(*best) < 0) return std::make_unique<zip::Inflater>();
    points_.splice(points_.end(), points_, best);
    if (best->is_lasting) return std::make_unique<zip::Inflater>(*best->inflater);
    std::unique_ptr<zip::Inflater> taken = std::move(best->inflater);
    points_.pop_back();
    return taken;
  }

  void add(const Hash& member, std::unique_ptr<zip::Inflater> inflater, bool is_lasting) {
    constexpr std::size_t kMostPoints = 128;  // Each takes about 85 KiB.
    const std::scoped_lock lock(mutex_);
    points_.push_back({member, std::move(inflater), is_lasting});
    if (points_.size() > kMostPoints) points_.pop_front();
  }

 private:
  struct Point {
    Hash member;
    std::unique_ptr<zip::Inflater> inflater;
    bool is_lasting;
  };

  std::mutex mutex_;         // Guards points_.
  std::list<Point> points_;  // The most recently used is last.
};

SeekPoints& seek_points() {
  static SeekPoints points;
  return points;
}

}  // namespace

Result<> DeflatedMember::read(const storage::File& zip, std::int64_t start, std::span<char> out) const {
  constexpr std::int64_t kSkipBytes = 256 * limits::kKiB;
  constexpr std::int64_t kSlackBytes = 4 * limits::kKiB;
  const std::int64_t most_input = (zip.traits().reads_by_request ? 4 : 1) * limits::kMiB;
  const std::int64_t stride = std::max<std::int64_t>(bytes / 16, limits::kMiB);
  const std::int64_t end = start + std::ssize(out);
  std::unique_ptr<zip::Inflater> inflater = seek_points().take(identity, start);
  Buffer skipped(std::min(kSkipBytes, start - inflater->bytes_out()));
  Buffer fetched;
  std::string_view input;
  for (std::int64_t at = 0; (at = inflater->bytes_out()) < end;) {
    const std::int64_t taken = inflater->bytes_in();
    if (input.empty()) {
      fetched =
          CKPTDB_TRY(zip.read(offset + taken, std::min({end - at + kSlackBytes, most_input, packed_bytes - taken})));
      input = fetched.view();
    }
    const std::span<char> room = at < start ? skipped.span() : out.subspan(at - start);
    const std::int64_t wanted = std::min({std::ssize(room), (at < start ? start : end) - at, kSkipBytes});
    const Result<std::int64_t> made = inflater->inflate(input, room.first(wanted));
    if (!made) return fail(Cause::corrupt, "The zip member " + made.error().message);
    if (*made == 0 && inflater->bytes_in() == taken) return fail(Cause::corrupt, "The zip member ends too soon");
    if ((at + *made) / stride > at / stride)
      seek_points().add(identity, std::make_unique<zip::Inflater>(*inflater), true);
  }
  if (end < bytes) seek_points().add(identity, std::move(inflater), false);
  return {};
}

}  // namespace ckptdb::archive
