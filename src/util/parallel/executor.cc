#include "util/parallel/executor.h"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <algorithm>
#include <mutex>
#include <optional>
#include <utility>

namespace ckptdb::parallel {
namespace {

constexpr auto kThreadLimit = tbb::global_control::max_allowed_parallelism;

class TbbExecutor final : public Executor {
 public:
  void run(std::unique_ptr<Task> first, unsigned jobs) override {
    // oneTBB's limit on threads holds for the whole process, and the lowest of the live controls counts. We may be a
    // library in another program, so no control of ours goes below the present limit or oneTBB's default.
    const std::size_t lowest =
        std::max<std::size_t>(tbb::global_control::active_value(kThreadLimit), tbb::info::default_concurrency());
    // By default oneTBB starts one thread for each core, even if those threads only wait.
    const tbb::global_control threads(kThreadLimit, std::max<std::size_t>(jobs, lowest));
    tbb::task_arena arena(static_cast<int>(jobs));
    // oneTBB prints a warning if the limit is below an arena's size when the arena is made.
    arena.initialize();
    set_lowest_limit(lowest);
    arena.execute([&] {
      tbb::task_group group;
      group_ = &group;
      spawn(std::move(first));
      group.wait();
    });
    set_lowest_limit(std::nullopt);
  }

  void spawn(std::unique_ptr<Task> task) override {
    group_->run([owned = std::move(task)] { owned->run(); });
  }

  void limit_threads(unsigned count) override {
    const std::scoped_lock lock(mutex_);
    if (count != std::exchange(limit_count_, count)) apply_limit();
  }

 private:
  void set_lowest_limit(std::optional<std::size_t> lowest) {
    const std::scoped_lock lock(mutex_);
    lowest_limit_ = lowest;
    apply_limit();
  }

  void apply_limit() {
    limit_ = lowest_limit_ && limit_count_ > 0 ? std::make_unique<tbb::global_control>(
                                                     kThreadLimit, std::max<std::size_t>(limit_count_, *lowest_limit_))
                                               : nullptr;
  }

  std::mutex mutex_;                         // Guards the next three.
  std::optional<std::size_t> lowest_limit_;  // Set only during a run.
  unsigned limit_count_ = 0;
  std::unique_ptr<tbb::global_control> limit_;
  tbb::task_group* group_ = nullptr;
};

}  // namespace

std::unique_ptr<Executor> make_tbb_executor() { return std::make_unique<TbbExecutor>(); }

}  // namespace ckptdb::parallel
