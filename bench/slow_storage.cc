// Indexes a directory as if it were on a network: each listing, each file's stat and each read first waits 1 ms.
#include <fmt/format.h>

#include <thread>

#include "scan/scan.h"
#include "storage/local.h"
#include "support/files.h"
#include "util/clock.h"

namespace ckptdb {
namespace {

class SlowSource final : public storage::Source {
 public:
  Result<storage::Listing> list(const std::string& directory) override {
    wait();
    Result<storage::Listing> listing = disk_->list(directory);
    if (!listing) return listing;
    for (const storage::Entry& entry : listing->entries) {
      if (entry.kind != storage::Kind::directory) wait();
    }
    return listing;
  }

  Result<storage::Entry> stat(const std::string& location) override {
    wait();
    return disk_->stat(location);
  }

  Result<> read(const std::string& location, const storage::Entry& listed, std::int64_t offset,
                std::span<char> out) override {
    wait();
    return disk_->read(location, listed, offset, out);
  }

  bool is_remote(const std::string& /*location*/) override { return true; }

 private:
  static void wait() { std::this_thread::sleep_for(std::chrono::milliseconds(1)); }

  std::unique_ptr<storage::Source> disk_ = storage::open_local({});
};

double seconds_to_index(const std::string& root, unsigned jobs) {
  const test::TempDir scratch;
  const Stopwatch stopwatch;
  scan::update_index({.index_file = scratch / "index.sqlite", .roots = {root}, .jobs = jobs},
                     {.open_storage = [](const auto&, const auto&) { return std::make_unique<SlowSource>(); }});
  return stopwatch.seconds();
}

}  // namespace
}  // namespace ckptdb

int main(int argc, char** argv) try {
  if (argc != 2) throw ckptdb::Fatal("usage: slow_storage DIR");
  const double one = ckptdb::seconds_to_index(argv[1], 1);
  const double many = ckptdb::seconds_to_index(argv[1], 64);
  fmt::print("--jobs 1: {:.2f} s; --jobs 64: {:.2f} s; {:.0f} times faster\n", one, many, one / many);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
