#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

namespace ckptdb::parallel {

class Task {
 public:
  virtual ~Task() = default;
  virtual void run() = 0;
};

template <typename Function>
std::unique_ptr<Task> make_task(Function function) {
  struct Call final : Task {
    explicit Call(Function moved) : function(std::move(moved)) {}
    void run() override { function(); }
    Function function;
  };
  return std::make_unique<Call>(std::move(function));
}

// Runs tasks that may block and may spawn more. ThreadSanitizer cannot see into oneTBB, so tests use plain threads.
class Executor {
 public:
  virtual ~Executor() = default;

  // Returns when `first` and all the tasks that it spawns are done, using up to `jobs` threads.
  virtual void run(std::unique_ptr<Task> first, unsigned jobs) = 0;

  // Call it from inside a task. The newest task runs first, so a crawl goes depth first and needs little memory.
  virtual void spawn(std::unique_ptr<Task> task) = 0;

  // Asks run() to add no threads beyond `count`, whatever its `jobs`. One thread may call this, before or during a run.
  virtual void limit_threads(unsigned /*count*/) {}

 protected:
  // Runs a task so that for_each() inside it finds this executor.
  void run_here(Task& task);
};

std::unique_ptr<Executor> make_tbb_executor();

// Calls `work` with each number below `count`, and rethrows the first exception. Inside a task, the executor's idle
// threads help, so --jobs still bounds the calls to storage. Elsewhere it starts threads for as long as work is left.
void for_each(std::size_t count, const std::function<void(std::size_t)>& work);

// What the whole process has used so far.
struct Usage {
  double wall_seconds = 0;
  double cpu_seconds = 0;
  std::int64_t waits = 0;        // Times that a thread blocked.
  std::int64_t preemptions = 0;  // Times that a thread was taken off its core.

  static Usage now();
};

unsigned usable_cores();

// Chooses the number of threads for a crawl when --jobs is not given. One thread per core is fastest while the files
// are cached. The count grows when cores sit idle because the threads wait for storage.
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
