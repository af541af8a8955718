#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "model/experiment.h"
#include "util/buffer.h"
#include "util/result.h"

// Readers of training logs. They stream, so their memory does not grow with the file.
namespace ckptdb::logs {

struct Input {
  std::int64_t size = 0;
  std::function<Result<Buffer>(std::int64_t offset, std::int64_t length)> read;
  bool is_remote = false;  // If so, an extra request costs more than reading a few unwanted megabytes.
};

// What the rows of a table turned out to need. If a reader sets one of these, the log must be read again with it.
struct RowLayout {
  bool step_restarts = false;   // The step starts again with each epoch, so it cannot place a row.
  bool has_many_runs = false;   // The rows are those of several runs, folds or seeds.
  bool has_loose_rows = false;  // The job trained on between a row with a step and the next row without one.

  bool operator==(const RowLayout&) const = default;
};

// Takes what a reader finds.
struct Sink {
  // Gets the scalars in the order in which they were written. The name need not be UTF-8.
  std::function<void(std::string_view name, const model::Point& point, model::Axis axis)> on_scalar;
  std::function<void(std::int64_t step)> on_purge{};  // The log asks to drop all points from this step on.
  model::LogHead head{};
  std::string settings{};  // A JSON object, not yet redacted. Empty if the log records none.
  RowLayout layout{};

  // A reader that streams gives its state to `on_pause` after the last whole record. With that state in `resume_from`,
  // and with the head and the layout of that moment, it reads only what has been appended since.
  std::function<void(std::string state)> on_pause{};
  std::string resume_from{};
};

// Unix time in seconds or milliseconds. Any other number, such as the seconds since the start, gives 0.
inline std::int64_t as_time_ms(double number) {
  if (number >= 1e9 && number < 1e10) return static_cast<std::int64_t>(number * 1000);
  return number >= 1e12 && number < 1e13 ? static_cast<std::int64_t>(number) : 0;
}

// A reader gives all the scalars that it can, and then returns the first fault that it met. A truncated last record is
// not a fault, since every running job has one.
enum class Found : std::uint8_t { log, no_log };
using Reader = Result<Found> (*)(const Input& input, Sink& sink);

// TensorBoard's `events.out.tfevents.*`. Each record is a length of 8 bytes, its checksum, a protobuf `Event`, and its
// checksum, all little-endian. A checksum is the CRC-32C, rotated right by 15 bits, plus 0xa282ead8.
Result<Found> read_events(const Input& input, Sink& sink);

// One JSON object on each line, with a step among its keys. A JSON list of such objects is read whole.
Result<Found> read_json_lines(const Input& input, Sink& sink);

// The `log_history` of a Hugging Face `trainer_state.json`. This one is read whole.
Result<Found> read_trainer_state(const Input& input, Sink& sink);

// A table with a step among its columns, separated by commas, semicolons, tabs or bars.
Result<Found> read_csv(const Input& input, Sink& sink);

// wandb's `run-ID.wandb`: its history, its config and its exit code. Its environment and its printed output are
// skipped.
Result<Found> read_wandb(const Input& input, Sink& sink);

// The part of a file that is in memory. Reads grow while they follow one another, and start small again after a jump.
class Window {
 public:
  explicit Window(const Input& input) : input_(input) {}

  // The bytes from `offset` on: at least `length` of them unless the file ends first. They last until the next call.
  Result<std::string_view> at(std::int64_t offset, std::int64_t length) {
    const bool is_held = offset >= start_ && offset + length <= end_;
    if (!is_held) CKPTDB_TRY(move_to(offset, length));
    return bytes_.view().substr(offset - start_);
  }

 private:
  Result<> move_to(std::int64_t offset, std::int64_t length);

  const Input& input_;
  Buffer bytes_;
  std::int64_t start_ = 0;
  std::int64_t end_ = 0;
};

}  // namespace ckptdb::logs
