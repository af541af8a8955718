#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "db/update/update.h"
#include "model/options.h"
#include "scan/crawl/crawler.h"

namespace ckptdb::scan {

using model::OptionChanges;

// Throws Fatal if a pattern or a rule is malformed.
void check_options(const OptionChanges& changes);

struct Request {
  std::string index_file;
  std::vector<std::string> roots;  // As the user typed them.
  std::string also_read{};         // A folder above the roots whose configs and logs are wanted too.
  OptionChanges options{};
  unsigned jobs = 0;  // With 0, the scan chooses a number for the storage.
  bool full = false;
  bool allow_empty = false;
  std::optional<Shard> shard{};
  db::UpdateOptions update{};
  std::int64_t timeout_seconds = 300;  // For one call to mounted storage.
};

// The parts of a scan that tests and benchmarks can replace. A part that is left empty gets its default.
struct Environment {
  std::function<std::unique_ptr<storage::Source>(const std::string& location, const storage::SourceOptions&)>
      open_storage{};
  parallel::Executor* executor = nullptr;
  const std::atomic<bool>* stop = nullptr;             // Once set, the scan saves its progress and throws Stopped.
  std::function<void(const Progress&)> on_progress{};  // Called several times a second, on the calling thread.
  double first_save_seconds = 1;
  std::function<void(const std::string& location)> on_waiting{};  // For slow storage, on the calling thread.

  [[nodiscard]] std::unique_ptr<storage::Source> open(const std::string& location, const model::RootOptions& options,
                                                      unsigned jobs) const;
  [[nodiscard]] bool should_stop() const { return stop != nullptr && *stop; }
};

class Stopped : public Fatal {
 public:
  Stopped() : Fatal("stopped. The index is as it was, and the same command resumes from here") {}
};

}  // namespace ckptdb::scan
