#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "decode/logs/log.h"
#include "model/curve.h"
#include "storage/source.h"

// Reads the curves of one log, which its job may still be appending to.
namespace ckptdb::experiment {

class GrowingFile {
 public:
  GrowingFile(const storage::File& listed, storage::Source& source);

  [[nodiscard]] const storage::Entry& listed() const { return listed_.entry(); }

  // The log is read as far as it was listed.
  logs::Input input();

 private:
  Result<Buffer> read(std::int64_t offset, std::int64_t length);

  const storage::File& listed_;
  storage::Source& source_;
  storage::Entry entry_;
  std::optional<storage::File> open_;
};

// What one log gave.
struct Collected {
  Result<logs::Found> found = logs::Found::log;
  logs::Sink sink{};
  model::Curves curves{};
  bool has_left_out_curves = false;
  std::string bookmark{};  // As in model::Log.
};

// Adds to sorted breaks, so that each step gets a stretch of its own.
std::vector<std::int64_t> breaks_around(std::vector<std::int64_t> breaks, const std::vector<std::int64_t>& steps);

// See Collector::finish() for `sharers`.
using ReadLog = std::function<Result<logs::Found>(logs::Sink&)>;
Collected collect(const ReadLog& read, std::vector<std::int64_t> breaks, std::size_t sharers = 0);

// Like collect(), but it goes on from `bookmark` if the file has only grown since, and leaves a new one for a long log.
Collected collect_from_bookmark(GrowingFile& file, logs::Reader reader, const std::vector<std::int64_t>& breaks,
                                std::string_view bookmark);

}  // namespace ckptdb::experiment
