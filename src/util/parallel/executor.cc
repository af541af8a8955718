#include "util/parallel/executor.h"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <mutex>
#include <utility>

namespace ckptdb::parallel {
namespace {

class TbbExecutor final : public Executor {
 public:
  void run(std::unique_ptr<Task> first, unsigned jobs) override {
    // Otherwise oneTBB starts one thread a core, however many of them are only waiting.
    const tbb::global_control threads(tbb::global_control::max_allowed_parallelism, jobs);
    tbb::task_arena arena(static_cast<int>(jobs));
    // A limit that came before the arena would make oneTBB print a warning.
    arena.initialize();
    set_running(true);
    arena.execute([&] {
      tbb::task_group group;
      group_ = &group;
      spawn(std::move(first));
      group.wait();
    });
    set_running(false);
  }

  void spawn(std::unique_ptr<Task> task) override {
    group_->run([owned = std::move(task)] { owned->run(); });
  }

  void limit_threads(unsigned count) override {
    const std::scoped_lock lock(mutex_);
    if (count != std::exchange(limit_count_, count)) apply_limit();
  }

 private:
  void set_running(bool is_running) {
    const std::scoped_lock lock(mutex_);
    is_running_ = is_running;
    apply_limit();
  }

  // Of all the controls that are alive, the lowest counts.
  void apply_limit() {
    constexpr auto kThreads = tbb::global_control::max_allowed_parallelism;
    limit_ = is_running_ && limit_count_ > 0 ? std::make_unique<tbb::global_control>(kThreads, limit_count_) : nullptr;
  }

  std::mutex mutex_;  // Guards the next three.
  bool is_running_ = false;
  unsigned limit_count_ = 0;
  std::unique_ptr<tbb::global_control> limit_;
  tbb::task_group* group_ = nullptr;
};

}  // namespace

std::unique_ptr<Executor> make_tbb_executor() { return std::make_unique<TbbExecutor>(); }

}  // namespace ckptdb::parallel
