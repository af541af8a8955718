#include "checkpoint/experiment/log_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <memory>

#include "checkpoint/experiment/collector.h"
#include "checkpoint/experiment/files.h"
#include "decode/logs/state.h"
#include "util/limits.h"
#include "util/seal.h"
#include "util/text.h"

namespace ckptdb::experiment {
namespace {

// A shorter log is read in a few hundredths of a second, and a larger bookmark would swell the index.
constexpr std::int64_t kShortestBookmarkedLog = 4 * limits::kMiB;
constexpr std::int64_t kLogBytesPerBookmarkByte = 8;

// How a reading stood after the last whole record.
struct Pause {
  std::string reader;
  std::string collector;
  std::vector<std::int64_t> breaks;
  model::LogHead head;
  logs::RowLayout layout;
  std::int64_t modified_ns = 0;

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(reader, collector, breaks, head, layout, modified_ns);
  }
};

// One pass over a log. `pause`, if it is not null, gets the state that a later pass can go on from.
Collected read_once(const ReadLog& read, Collector& collector, logs::Sink start, std::size_t sharers, Pause* pause) {
  Collected result{.sink = std::move(start)};
  logs::Sink& sink = result.sink;
  sink.on_scalar = [&](std::string_view tag, const model::Point& point, model::Axis axis) {
    collector.add(tag, point, axis);
  };
  sink.on_purge = [&](std::int64_t step) {
    sink.head.purged_from = std::min(sink.head.purged_from.value_or(step), step);
    collector.purge(step);
  };
  if (pause != nullptr) {
    *pause = {};
    sink.on_pause = [&](std::string state) {
      *pause = {std::move(state), collector.state(), {}, sink.head, sink.layout};
    };
  }
  result.found = read(sink);
  result.curves = collector.finish(sharers);
  result.has_left_out_curves = collector.has_left_out_curves;
  sink = {.head = std::move(sink.head), .settings = std::move(sink.settings), .layout = sink.layout};
  return result;
}

bool met_storage_fault(const Collected& result) {
  return !result.found && model::is_storage_fault(result.found.error().cause);
}

// A log is read again if its rows turn out to need another layout, or if a restart fell where a curve was thinned.
Collected read_from_start(const ReadLog& read, std::vector<std::int64_t> breaks, std::size_t sharers, Pause* pause) {
  constexpr int kMostPasses = 3;
  logs::RowLayout layout;
  for (int pass = 1;; ++pass) {
    Collector collector(breaks);
    Collected result = read_once(read, collector, {.layout = layout}, sharers, pause);
    const bool has_same_layout = result.sink.layout == layout;
    const bool is_exact = has_same_layout && collector.wanted.empty();
    if (pause != nullptr) is_exact ? void(pause->breaks = breaks) : void(*pause = {});
    if (met_storage_fault(result) || pass == kMostPasses || is_exact) return result;
    if (has_same_layout) breaks = breaks_around(std::move(breaks), collector.wanted);
    layout = result.sink.layout;
  }
}

// Returns nothing if the result might differ from that of reading the whole log. The earlier breaks stay, since some
// may mark restarts.
std::optional<Collected> read_on(const ReadLog& read, const std::vector<std::int64_t>& wanted_breaks, Pause& pause) {
  constexpr std::size_t kMostSpareBreaks = 2000;
  const Pause earlier = std::move(pause);
  std::vector<std::int64_t> breaks;
  std::ranges::set_union(earlier.breaks, wanted_breaks, std::back_inserter(breaks));
  Collector collector(breaks);
  if (breaks.size() > wanted_breaks.size() + kMostSpareBreaks || !collector.restore(earlier.collector, earlier.breaks))
    return std::nullopt;
  Collected result = read_once(
      read, collector, {.head = earlier.head, .layout = earlier.layout, .resume_from = earlier.reader}, 0, &pause);
  pause.breaks = breaks;
  const bool is_exact = result.sink.layout == earlier.layout && collector.wanted.empty();
  return is_exact || met_storage_fault(result) ? std::optional(std::move(result)) : std::nullopt;
}

// A bookmark holds raw names and settings, which may be secret. So it is sealed with samples of the log's own bytes:
// only someone who can read the log can open it, and it does not open once those bytes have changed.
Result<std::string> secret_of(GrowingFile& file, std::int64_t size) {
  constexpr std::int64_t kSamples = 8;
  constexpr std::int64_t kSampleBytes = 32 * limits::kKiB;
  std::string secret = fmt::format("{} {} {} {} ", CKPTDB_VERSION, kReadersVersion, file.listed().inode, size);
  const logs::Input input = file.input();
  for (std::int64_t i = 0; i < kSamples; ++i) {
    const std::int64_t offset = i + 1 == kSamples ? size - kSampleBytes : size / (kSamples - 1) * i;
    secret += CKPTDB_TRY(input.read(offset, kSampleBytes)).view();
  }
  return secret;
}

// A bookmark is the log's size in decimal, a space, and the sealed pause.
std::string bookmark_of(GrowingFile& file, Pause pause) {
  const std::int64_t size = file.listed().size;
  pause.modified_ns = file.listed().modified_ns;
  const std::string bytes = logs::state_as_bytes(pause);
  if (pause.collector.empty() || std::ssize(bytes) > size / kLogBytesPerBookmarkByte) return "";
  const Result<std::string> secret = secret_of(file, size);
  const std::optional<std::string> sealed = secret ? seal(*secret, bytes) : std::nullopt;
  return sealed ? fmt::format("{} {}", size, *sealed) : "";
}

// A file that has a new time and its old size was rewritten.
std::optional<Pause> pause_in(GrowingFile& file, std::string_view bookmark) {
  const std::string_view digits = leading_digits(bookmark);
  const std::int64_t size = parse_digits(digits).value_or(0);
  if (size < kShortestBookmarkedLog || size > file.listed().size || digits.size() == bookmark.size())
    return std::nullopt;
  const Result<std::string> secret = secret_of(file, size);
  std::optional<std::string> bytes = secret ? unseal(*secret, bookmark.substr(digits.size() + 1)) : std::nullopt;
  if (!bytes) return std::nullopt;
  Pause pause;
  logs::restore_state(std::move(*bytes), pause);
  if (size == file.listed().size && pause.modified_ns != file.listed().modified_ns) return std::nullopt;
  return pause;
}

}  // namespace

GrowingFile::GrowingFile(const storage::File& listed, storage::Source& source) : listed_(listed), source_(source) {
  const storage::Entry& entry = listed.entry();
  entry_ = {.name = entry.name, .may_grow = true, .owner = entry.owner, .size = entry.size, .inode = entry.inode};
  if (entry.detail) entry_.detail = std::make_unique<storage::Detail>(*entry.detail);
}

// In a bucket, a log grows by being replaced, so a failed read is retried on the object's new version.
Result<Buffer> GrowingFile::read(std::int64_t offset, std::int64_t length) {
  constexpr int kMostTries = 3;
  for (int tries = 1;; ++tries) {
    if (!open_) open_ = CKPTDB_TRY(storage::File(source_, listed_.location(), entry_).kept_open());
    Result<Buffer> bytes = open_->read(offset, length);
    if (bytes || bytes.error().cause != Cause::changed || tries == kMostTries || !source_.traits().replaces_files)
      return bytes;
    Result<storage::Entry> now = source_.stat(listed_.location());
    if (!now || now->size < listed_.size()) return bytes;
    open_.reset();
    entry_ = std::move(*now);
  }
}

logs::Input GrowingFile::input() {
  return {listed_.size(), [this](std::int64_t offset, std::int64_t length) { return read(offset, length); },
          source_.traits().reads_by_request};
}

std::vector<std::int64_t> breaks_around(std::vector<std::int64_t> breaks, const std::vector<std::int64_t>& steps) {
  for (const std::int64_t step : steps) breaks.insert(breaks.end(), {step == INT64_MIN ? step : step - 1, step});
  std::ranges::sort(breaks);
  breaks.erase(std::unique(breaks.begin(), breaks.end()), breaks.end());
  return breaks;
}

Collected collect(const ReadLog& read, std::vector<std::int64_t> breaks, std::size_t sharers) {
  return read_from_start(read, std::move(breaks), sharers, nullptr);
}

Collected collect_from_bookmark(GrowingFile& file, logs::Reader reader, const std::vector<std::int64_t>& breaks,
                                std::string_view bookmark) {
  const ReadLog read = [&](logs::Sink& sink) { return reader(file.input(), sink); };
  if (file.listed().size < kShortestBookmarkedLog) return collect(read, breaks);
  std::optional<Pause> pause = pause_in(file, bookmark);
  std::optional<Collected> result = pause ? read_on(read, breaks, *pause) : std::nullopt;
  if (!result) result = read_from_start(read, breaks, 0, &pause.emplace());
  if (!met_storage_fault(*result)) result->bookmark = bookmark_of(file, std::move(*pause));
  return std::move(*result);
}

}  // namespace ckptdb::experiment
