#pragma once

#include <cstdint>

namespace ckptdb::parallel {

// What the whole process has used so far.
struct Usage {
  double wall_seconds = 0;
  double cpu_seconds = 0;
  std::int64_t waits = 0;        // Times that a thread blocked.
  std::int64_t preemptions = 0;  // Times that one had to give up its core.

  static Usage now();
};

unsigned usable_cores();

// Chooses the number of threads for a crawl when --jobs is not given. It starts at one for each core, which is fastest
// while the files are cached. It grows when the cores are idle because the threads wait for storage.
class ThreadCount {
 public:
  static constexpr unsigned kOnNetwork = 64;
  static constexpr unsigned kMostOnDisk = 32;

  ThreadCount(unsigned cores, const Usage& start) : cores_(cores), count_(cores), last_(start) {}

  unsigned update(const Usage& now);

 private:
  unsigned cores_;
  unsigned count_;
  Usage last_;
};

}  // namespace ckptdb::parallel
