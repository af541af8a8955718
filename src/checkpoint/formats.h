#pragma once

#include <memory>
#include <vector>

#include "formats/format.h"

namespace ckptdb::checkpoint {

// Raise it when a change would give other rows for the same files: the next scan then reads everything again.
constexpr std::uint64_t kReaderVersion = 1;

// Every format that ckptdb reads, set up with one root's options. Threads share it.
class Formats {
 public:
  explicit Formats(const model::RootOptions& options);

  [[nodiscard]] const std::vector<std::unique_ptr<formats::Format>>& all() const { return formats_; }

 private:
  std::vector<std::unique_ptr<formats::Format>> formats_;
};

}  // namespace ckptdb::checkpoint
