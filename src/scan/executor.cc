#include "scan/executor.h"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

namespace ckptdb::scan {
namespace {

class TbbExecutor final : public Executor {
 public:
  void run(std::unique_ptr<Task> first, unsigned jobs) override {
    // Otherwise oneTBB starts one thread a core, however many of them are only waiting.
    const tbb::global_control threads(tbb::global_control::max_allowed_parallelism, jobs);
    tbb::task_arena arena(static_cast<int>(jobs));
    arena.execute([&] {
      tbb::task_group group;
      group_ = &group;
      spawn(std::move(first));
      group.wait();
    });
  }

  void spawn(std::unique_ptr<Task> task) override {
    group_->run([owned = std::move(task)] { owned->run(); });
  }

 private:
  tbb::task_group* group_ = nullptr;
};

}  // namespace

std::unique_ptr<Executor> make_tbb_executor() { return std::make_unique<TbbExecutor>(); }

}  // namespace ckptdb::scan
