// Measures a scan in shards against a scan by one machine: how evenly the calls to storage are shared, and what the
// merge costs. The shards run one after another, so each has the whole machine.
//   cluster_bench ARCHIVE SCRATCH_DIRECTORY [SHARDS [DEPTH [ROUNDS]]]
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "scan/merge/merge.h"
#include "storage/open/open.h"
#include "util/clock.h"

namespace ckptdb::bench {
namespace {

namespace fs = std::filesystem;

// A listing also asks the file system about each file in it, so that counts as one call and one more for each.
class CountingSource final : public storage::Source {
 public:
  CountingSource(std::unique_ptr<Source> real, std::atomic<std::int64_t>& calls)
      : real_(std::move(real)), calls_(calls) {}

  Result<storage::Listing> list(const std::string& directory) override {
    Result<storage::Listing> listing = real_->list(directory);
    const auto is_file = [](const storage::Entry& entry) { return entry.kind != storage::Kind::directory; };
    calls_ += 1 + (listing ? std::ranges::count_if(listing->entries, is_file) : 0);
    return listing;
  }

  Result<storage::Entry> stat(const std::string& location) override {
    ++calls_;
    return real_->stat(location);
  }

  Result<> read(const std::string& location, const storage::Entry& listed, std::int64_t offset,
                std::span<char> out) override {
    ++calls_;
    return real_->read(location, listed, offset, out);
  }

  bool is_remote(const std::string& location) override { return real_->is_remote(location); }

 private:
  std::unique_ptr<Source> real_;
  std::atomic<std::int64_t>& calls_;
};

struct Cost {
  double calls = 0;
  double seconds = 0;
};

Cost cost_of(const scan::Request& request) {
  std::atomic<std::int64_t> calls = 0;
  const auto open = [&](const std::string& location, const storage::SourceOptions& options) {
    return std::make_unique<CountingSource>(storage::open(location, options), calls);
  };
  const Stopwatch stopwatch;
  if (!scan::update_index(request, {.open_storage = open}).saw_everything) throw Fatal("a scan was partial");
  return {static_cast<double>(calls), stopwatch.seconds()};
}

using Samples = std::map<std::string, std::vector<double>>;

void measure_night(const std::string& archive, const fs::path& scratch, scan::Shard shard, Samples& samples) {
  const Cost whole = cost_of({.index_file = scratch / "whole", .roots = {archive}});
  merge::Request merging{.index_file = scratch / "merged"};
  Cost most;
  double all_calls = 0;
  for (shard.index = 0; shard.index < shard.count; ++shard.index) {
    merging.shard_files.push_back(scratch / std::to_string(shard.index));
    const Cost cost = cost_of({.index_file = merging.shard_files.back(), .roots = {archive}, .shard = shard});
    most = {std::max(most.calls, cost.calls), std::max(most.seconds, cost.seconds)};
    all_calls += cost.calls;
  }
  const Stopwatch stopwatch;
  merge::merge_shards(merging);
  const double merge_seconds = stopwatch.seconds();

  samples["calls: whole scan"].push_back(whole.calls);
  samples["calls: all shards"].push_back(all_calls);
  samples["calls: busiest shard"].push_back(most.calls);
  samples["ratio: busiest shard to an even share"].push_back(most.calls / (whole.calls / shard.count));
  samples["ratio: merge to whole scan"].push_back(merge_seconds / whole.seconds);
  samples["seconds: whole scan"].push_back(whole.seconds);
  samples["seconds: slowest shard"].push_back(most.seconds);
  samples["seconds: merge"].push_back(merge_seconds);
  samples["megabytes: merged index"].push_back(static_cast<double>(fs::file_size(merging.index_file)) / 1e6);
}

void print_medians(std::string_view title, Samples samples) {
  fmt::print("{:<40}{:>12}{:>12}{:>12}\n", title, "median", "least", "most");
  for (auto& [name, values] : samples) {
    std::ranges::sort(values);
    const int digits = name.starts_with("calls") ? 0 : 3;
    fmt::print("  {0:<38}{1:>12.{4}f}{2:>12.{4}f}{3:>12.{4}f}\n", name, values[values.size() / 2], values.front(),
               values.back(), digits);
  }
}

void run(const std::vector<std::string>& words) {
  if (words.size() < 2) throw Fatal("usage: cluster_bench ARCHIVE SCRATCH_DIRECTORY [SHARDS [DEPTH [ROUNDS]]]");
  const auto number = [&](std::size_t at, unsigned otherwise) {
    return at < words.size() ? static_cast<unsigned>(std::max(1, std::stoi(words[at]))) : otherwise;
  };
  const scan::Shard split{.count = number(2, 8), .depth = number(3, scan::Shard{}.depth)};
  const fs::path scratch = fs::path(words[1]) / "cluster_bench";
  Samples first;
  Samples unchanged;
  for (unsigned round = 0; round < number(4, 3); ++round) {
    if (!fs::create_directory(scratch)) throw Fatal(scratch.string() + " is in the way");
    // A warm cache makes the scan quickest, and so is hardest on the merge.
    if (round == 0) cost_of({.index_file = scratch / "warm-up", .roots = {words[0]}});
    measure_night(words[0], scratch, split, first);
    measure_night(words[0], scratch, split, unchanged);
    fs::remove_all(scratch);
  }
  print_medians("First scan", first);
  print_medians("Nothing changed", unchanged);
}

}  // namespace
}  // namespace ckptdb::bench

int main(int argc, char** argv) {
  try {
    ckptdb::bench::run({argv + 1, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    std::ignore = std::fprintf(stderr, "%s\n", error.what());
    return 2;
  }
}
