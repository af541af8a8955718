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

  // Returns when `first` and all the tasks that it spawns are done, using up to `jobs` threads.
  virtual void run(std::unique_ptr<Task> first, unsigned jobs) = 0;

  // Call it from inside a task. The newest task runs first, so a crawl goes depth first and needs little memory.
  virtual void spawn(std::unique_ptr<Task> task) = 0;

  // Asks run() to add no threads beyond `count`, whatever its `jobs`. One thread may call this, before or during a run.
  virtual void limit_threads(unsigned /*count*/) {}
};

std::unique_ptr<Executor> make_tbb_executor();

}  // namespace ckptdb::parallel
