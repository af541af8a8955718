#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "decode/json/json.h"
#include "decode/logs/log.h"
#include "decode/logs/rows.h"
#include "decode/logs/state.h"
#include "decode/logs/text_log.h"
#include "decode/zip/member.h"
#include "util/lfs.h"
#include "util/limits.h"
#include "util/protobuf.h"
#include "util/text.h"
#include "util/utf8.h"

// The file is a LevelDB log after a header of 7 bytes. Each fragment is the CRC-32 of its type and data, its length in
// 2 bytes, its type and its data. No fragment crosses a multiple of 32 KiB. A record is a protobuf `Record`.
namespace ckptdb::logs {
namespace {

using protobuf::Field;
using protobuf::for_each_field;
using protobuf::last_field;

constexpr std::string_view kWandbMagic = ":W&B\xe1\xbe";
constexpr std::int64_t kFragmentHead = 7;
constexpr std::int64_t kWandbBlock = 32 * limits::kKiB;
constexpr std::size_t kLargestWandbRecord = 16 * limits::kMiB;
enum Fragment : std::uint8_t { kWholeRecord = 1, kFirstPart = 2, kLastPart = 4 };

// The fields that are read, from wandb/proto/wandb_internal.proto.
constexpr std::uint64_t nested(std::uint64_t number) { return protobuf::key_of(number, protobuf::kBytes); }
constexpr std::uint64_t kRecordHistory = nested(2);
constexpr std::uint64_t kRecordConfig = nested(5);
constexpr std::uint64_t kRecordRun = nested(17);
constexpr std::uint64_t kRecordExit = nested(18);
constexpr std::uint64_t kHistoryItem = nested(1);
constexpr std::uint64_t kHistoryStep = nested(2);
constexpr std::uint64_t kConfigUpdate = nested(1);
constexpr std::uint64_t kConfigRemove = nested(2);
constexpr std::uint64_t kItemKey = nested(1);
constexpr std::uint64_t kItemNestedKey = nested(2);
constexpr std::uint64_t kItemJson = nested(16);
constexpr std::uint64_t kRunId = nested(1);
constexpr std::uint64_t kRunConfig = nested(4);
constexpr std::uint64_t kRunName = nested(8);
constexpr std::uint64_t kRunStart = nested(17);
constexpr std::uint64_t kFirstNumber = protobuf::key_of(1, protobuf::kVarint);  // A step, seconds or an exit code.

struct WandbItem {
  std::string key;
  std::string_view json;

  explicit WandbItem(std::string_view message) {
    for_each_field(message, [&](const Field& field) {
      if (field.key == kItemJson) json = field.bytes;
      if (field.key == kItemKey || field.key == kItemNestedKey) (key += key.empty() ? "" : "/") += field.bytes;
    });
  }
};

// Tells whether the rows without a step belong to the step before them. After such a row, the job must still need its
// usual time to reach the next step that it logs.
class Pace {
 public:
  void note_row(Amount step, double time) {
    if (!step) {
      unplaced_time_ = time;
      return;
    }
    if (step_ && *step > *step_) {
      const double steps = static_cast<double>(*step) - static_cast<double>(*step_);
      if (!unplaced_time_) {
        seconds_a_step_ = (time - time_) / steps;
      } else if (const double usual = seconds_a_step_ * steps; usual > 0) {
        ++timed_;
        if (*unplaced_time_ - time_ > 0.1 * usual && time - *unplaced_time_ < 0.8 * usual) ++loose_;
      }
    }
    step_ = step;
    time_ = time;
    unplaced_time_.reset();
  }

  [[nodiscard]] bool has_loose_rows() const { return 4 * loose_ > timed_; }

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(step_, time_, seconds_a_step_, unplaced_time_, timed_, loose_);
  }

 private:
  Amount step_;
  double time_ = 0;
  double seconds_a_step_ = 0;
  std::optional<double> unplaced_time_;
  std::int64_t timed_ = 0;
  std::int64_t loose_ = 0;
};

class WandbRun {
 public:
  explicit WandbRun(Sink& sink) : sink_(sink), rows_(sink) {}

  bool add(std::string_view record) {
    return for_each_field(record, [&](const Field& field) {
      if (field.key == kRecordHistory) add_history(field.bytes);
      if (field.key == kRecordConfig) add_config(field.bytes);
      if (field.key == kRecordRun) add_run(field.bytes);
      if (field.key != kRecordExit) return;
      const bool is_success = last_field(field.bytes, kFirstNumber).number == 0;
      sink_.head.ending = is_success ? model::Ending::finished : model::Ending::failed;
    });
  }

  void finish() {
    sink_.layout.has_loose_rows = pace_.has_loose_rows();
    for (const auto& [key, value] : config_) {
      sink_.settings += sink_.settings.empty() ? '{' : ',';
      append_json_string(sink_.settings, valid_utf8(key));
      (sink_.settings += ':') += value;
    }
    if (!config_.empty()) sink_.settings += '}';
  }

  template <typename Archive>
  void serialize(Archive& archive) {
    archive(rows_, config_, config_bytes_, step_, pace_);
  }

 private:
  void add_run(std::string_view run) {
    for_each_field(run, [&](const Field& field) {
      if (field.key == kRunId) sink_.head.run_id = field.bytes;
      if (field.key == kRunName) sink_.head.run_name = field.bytes;
      if (field.key == kRunConfig) add_config(field.bytes);
      if (field.key == kRunStart)
        sink_.head.note_time(as_time_ms(static_cast<double>(last_field(field.bytes, kFirstNumber).number)));
    });
  }

  // wandb keeps its own notes, among them the environment, under `_wandb`.
  void add_config(std::string_view config) {
    for_each_field(config, [&](const Field& field) {
      if (field.key != kConfigUpdate && field.key != kConfigRemove) return;
      const WandbItem item(field.bytes);
      if (const auto old = config_.find(item.key); old != config_.end()) {
        config_bytes_ -= old->first.size() + old->second.size();
        config_.erase(old);
      }
      const std::size_t bytes = item.key.size() + item.json.size();
      if (field.key == kConfigRemove || item.key.starts_with("_wandb") ||
          config_bytes_ + bytes > limits::kDocumentBytes || !json::Document::parse(item.json))
        return;
      config_bytes_ += bytes;
      config_.emplace(item.key, item.json);
    });
  }

  // `_step` counts the calls of `log` unless the job gives it, so a step among the logged keys is better. A row that
  // lacks that key belongs to the last step that had it, as on wandb's own charts, unless the times refute that.
  void add_history(std::string_view history) {
    std::int64_t count = 0;
    text_ = "{";
    for_each_field(history, [&](const Field& field) {
      if (field.key == kHistoryStep) count = static_cast<std::int64_t>(last_field(field.bytes, kFirstNumber).number);
      if (field.key != kHistoryItem) return;
      const WandbItem item(field.bytes);
      if (item.key == "_step") count = parse_digits(item.json).value_or(count);
      const bool is_wandbs = item.key.starts_with('_') && item.key != "_timestamp";
      if (is_wandbs || item.json.empty()) return;
      if (text_.size() > 1) text_ += ',';
      append_json_string(text_, valid_utf8(item.key));
      (text_ += ':') += item.json;
    });
    const Result<json::Document> document = json::Document::parse(text_ += '}');
    if (!document) return;
    row_.clear();
    for (const json::Member& member : document->root().members()) rows_.append_cells(member.name, member.value, row_);
    drop_media();
    const Cell* cell = rows_.step_cell(row_);
    if (cell != nullptr && (cell->role.kind != Role::step || !cell->number || !as_step(*cell->number))) cell = nullptr;
    const Amount own_step = cell != nullptr ? as_step(*cell->number) : std::nullopt;
    pace_.note_row(own_step, document->root()["_timestamp"].number().value_or(0));
    if (own_step || sink_.layout.has_loose_rows) step_ = own_step;
    rows_.add(row_, cell, step_.value_or(count), step_ ? model::Axis::steps : model::Axis::unstated);
  }

  // Newer versions give each member of an image or a histogram as an item of its own.
  void drop_media() {
    std::vector<std::string_view> media;
    for (const Cell& cell : row_) {
      if (cell.name.ends_with("/_type")) media.push_back(cell.name.substr(0, cell.name.rfind('/') + 1));
    }
    if (media.empty()) return;
    std::ranges::sort(media);
    std::erase_if(row_, [&](const Cell& cell) {
      const auto after = std::ranges::upper_bound(media, cell.name);
      return after != media.begin() && cell.name.starts_with(*std::prev(after));
    });
  }

  Sink& sink_;
  Rows rows_;
  std::map<std::string, std::string> config_;
  std::size_t config_bytes_ = 0;
  Amount step_;
  Pace pace_;
  std::string text_;
  std::vector<Cell> row_;
};

class WandbFile {
 public:
  WandbFile(const Input& input, Sink& sink) : sink_(sink), size_(input.size), window_(input), run_(sink) {}

  Result<Found> read() && {
    const std::string_view head = CKPTDB_TRY(window_.at(0, kFragmentHead));
    if (is_lfs_pointer(head)) return fail_as_lfs_pointer();
    if (size_ < kFragmentHead) return Found::no_log;
    if (!head.starts_with(kWandbMagic)) return fail(Cause::corrupt, "The file does not start as wandb's files do");
    if (head[kWandbMagic.size()] != 0)
      return fail(Cause::unsupported, "The file is in a newer version of wandb's format");
    std::int64_t block = 0;
    resume(sink_, block, run_, parts_, first_fault_);
    for (; block < size_; block += kWandbBlock) {
      // The last block may be unfinished, so a later reading starts with it.
      if (block + kWandbBlock >= size_) pause(sink_, block, run_, parts_, first_fault_);
      const std::string_view bytes = CKPTDB_TRY(window_.at(block, kWandbBlock)).substr(0, kWandbBlock);
      read_block(bytes, block, block == 0 ? kFragmentHead : 0);
    }
    run_.finish();
    if (first_fault_) return fail(*first_fault_);
    return Found::log;
  }

 private:
  // Damage costs the rest of its block, since the next block starts with a fragment.
  void read_block(std::string_view bytes, std::int64_t offset, std::size_t start) {
    for (ByteCursor in(bytes.substr(start)); in.remaining() >= kFragmentHead;) {
      const std::int64_t at = offset + std::ssize(bytes) - static_cast<std::int64_t>(in.remaining());
      const std::uint64_t checksum = in.little_endian(4);
      const std::uint64_t length = in.little_endian(2);
      const std::string_view typed = in.bytes(length + 1);
      const bool is_still_written = in.failed() && std::ssize(bytes) < kWandbBlock;
      if (is_still_written || (checksum == 0 && length == 0)) return;
      if (in.failed() || zip::crc32(typed) != checksum) return skip(Cause::corrupt, at, "fails its checksum");
      take(static_cast<std::uint8_t>(typed[0]), typed.substr(1), at);
    }
  }

  void take(std::uint8_t type, std::string_view data, std::int64_t at) {
    if (type == kWholeRecord || type == kFirstPart) parts_.emplace();
    if (!parts_) return;
    if (parts_->size() > kLargestWandbRecord) return skip(Cause::limit, at, "is over the limit of 16 MiB");
    if (type != kWholeRecord) data = *parts_ += data;
    if (type != kWholeRecord && type != kLastPart) return;
    if (!run_.add(data)) skip(Cause::corrupt, at, "is not one of wandb's");
    parts_.reset();
  }

  void skip(Cause cause, std::int64_t at, std::string_view reason) {
    parts_.reset();
    if (!first_fault_) first_fault_ = {cause, fmt::format("The record at byte {} {}, and is left out", at, reason)};
  }

  const Sink& sink_;
  std::int64_t size_;
  Window window_;
  WandbRun run_;
  std::optional<std::string> parts_;  // Of the record that is being put together.
  std::optional<Error> first_fault_;
};

}  // namespace

Result<Found> read_wandb(const Input& input, Sink& sink) { return WandbFile(input, sink).read(); }

}  // namespace ckptdb::logs
