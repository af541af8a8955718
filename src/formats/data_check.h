#pragma once

#include <algorithm>
#include <functional>

#include "storage/file.h"

namespace ckptdb::formats {

// What a format needs to read all of an item's data, and where it tells the outcome. Any thread may call any method.
class DataCheck {
 public:
  virtual ~DataCheck() = default;

  // Runs `work` now, or later on any thread. This object and the item's listings last until it has run.
  virtual void share_out(std::function<void()> work) = 0;

  // The most to ask of storage at once.
  [[nodiscard]] virtual std::int64_t piece_bytes() const = 0;

  // How much to give to one call of share_out(), where the data can be cut.
  [[nodiscard]] std::int64_t task_bytes() const { return 16 * piece_bytes(); }

  // Once it is true, what has not been read yet is left unread.
  [[nodiscard]] virtual bool should_stop() const { return false; }

  virtual void count_bytes(std::int64_t bytes) = 0;
  virtual void count_chunks(std::int64_t chunks) = 0;

  // Cause::corrupt is a chunk that does not decode, and Cause::unsupported one that was not tried.
  virtual void report(const Error& error) = 0;
};

// For data with neither compression nor checksums, where only storage itself can object.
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

}  // namespace ckptdb::formats
