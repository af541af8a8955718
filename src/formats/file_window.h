#pragma once

#include <optional>
#include <string_view>

#include "formats/data_check.h"

namespace ckptdb::formats {

// The piece of a file that was read last. It keeps that file open.
class FileWindow {
 public:
  explicit FileWindow(DataCheck& check) : check_(check) {}

  // The bytes that are worth fetching along with those that are asked for.
  struct Neighbourhood {
    std::int64_t start;
    std::int64_t end;
  };

  [[nodiscard]] bool holds(const storage::File& file, std::int64_t offset) const;

  // Gives at least one and at most `length` bytes from `offset` on. They last until the next call.
  Result<std::string_view> read(const storage::File& file, std::int64_t offset, std::int64_t length,
                                Neighbourhood around);

 private:
  DataCheck& check_;
  std::optional<storage::File> open_;
  std::int64_t start_ = 0;
  Buffer bytes_;
};

// Reading the bytes between two neighbours is cheaper than another request, up to this many.
constexpr std::int64_t kWidestGap = 65536;

}  // namespace ckptdb::formats
