#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "model/problem.h"
#include "model/recorded.h"
#include "model/tree.h"
#include "storage/source.h"

namespace ckptdb::values {
class Tensor;
struct TensorType;
}  // namespace ckptdb::values

namespace ckptdb::formats {

// Schedules a format's reading of an item's data, and collects the outcome. Any thread may call any method.
class DataCheck {
 public:
  virtual ~DataCheck() = default;

  // Runs `work` now, or later on any thread. This object and the item's listings last until it has run.
  virtual void share_out(std::function<void()> work) = 0;

  // The largest number of bytes to read in one request.
  [[nodiscard]] virtual std::int64_t piece_bytes() const = 0;

  // How much to give to one call of share_out(), where the data can be cut.
  [[nodiscard]] std::int64_t task_bytes() const { return 16 * piece_bytes(); }

  // Once this is true, the format leaves the remaining data unread, and the reading counts as interrupted.
  [[nodiscard]] virtual bool should_stop() const { return false; }

  virtual void count_bytes(std::int64_t bytes) = 0;
  virtual void count_chunks(std::int64_t chunks) = 0;

  // Cause::corrupt is a chunk that does not decode, and Cause::unsupported one that was not tried.
  virtual void report(const Error& error) = 0;
};

// Reads a file and discards its bytes. Without compression or checksums, only an I/O error can show damage.
inline void read_through(const storage::File& file, DataCheck& check) {
  check.share_out([file, &check] {
    for (std::int64_t done = 0; done < file.size();) {
      const std::int64_t length = std::min(check.piece_bytes(), file.size() - done);
      if (const Result<Buffer> piece = file.read(done, length); !piece) return check.report(piece.error());
      check.count_bytes(length);
      done += length;
    }
  });
}

// A sample of values is a few windows of bytes, spread over the tensors. Each window costs about one read.
struct SampleSize {
  std::size_t windows;
  std::int64_t window_bytes;
};

// Where a format puts the values of one item's tensors. Any thread may call any method.
class ValueSink : public DataCheck {
 public:
  // The tensor that the blocks of a leaf go to, or null if its values are not wanted. `keys` are those of the RawLeaf.
  // Asking again for the same leaf gives the same tensor, which lasts as long as this object.
  virtual values::Tensor* tensor(std::span<const std::string_view> keys, const values::TensorType& type) = 0;

  // If a size is returned, the format reads no more than such a sample, and leaves the tensors incomplete.
  [[nodiscard]] virtual std::optional<SampleSize> sample_size() const { return std::nullopt; }

  [[nodiscard]] virtual bool is_worth_sampling(std::span<const std::string_view> /*keys*/) const { return true; }

  // Whether this reading leaves none of the tensors asked for so far to a later one. If so, the format also verifies
  // the checksums that no tensor covers.
  [[nodiscard]] virtual bool finishes_item() const { return false; }
};

// Chooses up to `most` of these tensors. One tensor of each module is chosen first, because a fine-tune may train only
// a small module between frozen ones. The rest are evenly spaced.
std::vector<std::size_t> positions_to_sample(std::span<const std::span<const std::string_view>> keys, std::size_t most);

// If the sink wants only a sample, cuts a format's list of tensors down to those to read. Call it before any work that
// costs a read for each tensor.
template <typename T, typename KeysOf>
void keep_sampled_tensors(std::vector<T>& tensors, const ValueSink& sink, const KeysOf& keys_of) {
  const std::optional<SampleSize> sample = sink.sample_size();
  if (!sample) return;
  std::erase_if(tensors, [&](const T& tensor) { return !sink.is_worth_sampling(std::invoke(keys_of, tensor)); });
  std::vector<std::span<const std::string_view>> keys;
  for (const T& tensor : tensors) keys.emplace_back(std::invoke(keys_of, tensor));
  std::vector<T> kept;
  for (const std::size_t i : positions_to_sample(keys, sample->windows)) kept.push_back(std::move(tensors[i]));
  tensors = std::move(kept);
}

// Reads an item's counters and scores through `read_values`, which is called only if the tree seems to have some.
std::vector<model::Scalar> read_scalars(const model::Tree& tree, model::Health& health,
                                        const std::function<void(ValueSink&)>& read_values);

// Caches the piece of a file that was read last, and keeps that file open.
class FileWindow {
 public:
  explicit FileWindow(DataCheck& check) : check_(check) {}

  // The bytes that are worth fetching along with those that are asked for.
  struct Neighbourhood {
    std::int64_t start;
    std::int64_t end;
  };

  [[nodiscard]] bool holds(const storage::File& file, std::int64_t offset) const;

  // Gives at least one and at most `length` bytes from `offset` on. The view lasts until the next call.
  Result<std::string_view> read(const storage::File& file, std::int64_t offset, std::int64_t length,
                                Neighbourhood around);

 private:
  DataCheck& check_;
  std::optional<storage::File> open_;
  std::int64_t start_ = 0;
  Buffer bytes_;
};

// Reading the bytes between two neighbours is cheaper than another request, up to this many bytes.
constexpr std::int64_t kWidestGap = 65536;

}  // namespace ckptdb::formats
