#pragma once

#include <memory>

namespace ckptdb::parallel {

class Task {
 public:
  virtual ~Task() = default;
  virtual void run() = 0;
};

// Runs tasks that may block and may spawn more. ThreadSanitizer cannot see into oneTBB, so tests supply another.
class Executor {
 public:
  virtual ~Executor() = default;

  // Returns when `first` and all that follows from it are done, using up to `jobs` threads.
  virtual void run(std::unique_ptr<Task> first, unsigned jobs) = 0;

  // From inside a task. The newest runs first, which keeps a crawl deep rather than wide, and so small.
  virtual void spawn(std::unique_ptr<Task> task) = 0;

  // Holds run() to fewer threads than its `jobs`. From any one thread, before or during a run.
  virtual void limit_threads(unsigned /*count*/) {}
};

std::unique_ptr<Executor> make_tbb_executor();

}  // namespace ckptdb::parallel
