#include "util/parallel/executor.h"

#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>
#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "util/memory_gate.h"
#include "util/parallel/thread_pool.h"

namespace ckptdb::parallel {
namespace {

thread_local Executor* executor_of_task = nullptr;

// A thread reserves address space for its stack and for a malloc arena of 64 MiB, and then needs room for its buffers.
unsigned threads_that_fit(unsigned wanted) {
  constexpr rlim_t kBytesPerThread = rlim_t{192} << 20U;
  rlimit limit{};
  if (::getrlimit(RLIMIT_AS, &limit) != 0) return wanted;
  return static_cast<unsigned>(std::clamp<rlim_t>(limit.rlim_cur / kBytesPerThread, 1, wanted));
}

// oneTBB schedules the tasks, but the threads are ours. oneTBB's pool aborts the process if it cannot start a thread,
// is shared with any program that embeds ckptdb, and would never get back a thread that hangs on storage.
class TbbExecutor final : public Executor {
 public:
  void run(std::unique_ptr<Task> first, unsigned jobs) override {
    jobs = threads_that_fit(std::max(jobs, 1U));
    tbb::task_arena arena(static_cast<int>(jobs), /*reserved_for_masters=*/jobs);
    arena.execute([&] {
      tbb::task_group group;
      begin(arena, group, jobs);
      spawn(std::move(first));
      group.wait();
      for (std::thread& thread : end()) thread.join();
    });
    if (has_failed_.exchange(false)) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

  void spawn(std::unique_ptr<Task> task) override {
    group_->run([this, owned = std::move(task)] { run_task(*owned); });
    if (tasks_ >= jobs_) return;
    const std::scoped_lock lock(mutex_);
    ++tasks_;
    add_threads();
  }

  void limit_threads(unsigned count) override {
    const std::scoped_lock lock(mutex_);
    limit_ = count;
    add_threads();
  }

 private:
  void begin(tbb::task_arena& arena, tbb::task_group& group, unsigned jobs) {
    const std::scoped_lock lock(mutex_);
    arena_ = &arena;
    group_ = &group;
    tasks_ = 0;
    jobs_ = jobs;
  }

  std::vector<std::thread> end() {
    const std::scoped_lock lock(mutex_);
    jobs_ = 0;
    return std::exchange(threads_, {});
  }

  // Several threads wait on the group, so a task's exception is kept for run() to rethrow.
  void run_task(Task& task) {
    try {
      if (!has_failed_) run_here(task);
    } catch (...) {
      if (!has_failed_.exchange(true)) failure_ = std::current_exception();
    }
  }

  // There are never more threads than tasks, so a small run starts few.
  void add_threads() {
    try {
      while (threads_.size() + 1 < std::min({jobs_.load(), tasks_.load(), limit_})) {
        threads_.emplace_back([arena = arena_, group = group_] { arena->execute([group] { group->wait(); }); });
      }
    } catch (const std::system_error&) {
      jobs_ = threads_.size() + 1;  // The system allows no more, so the existing threads do the work.
    }
  }

  std::mutex mutex_;  // Guards changes to the next six.
  tbb::task_arena* arena_ = nullptr;
  tbb::task_group* group_ = nullptr;
  std::vector<std::thread> threads_;
  std::atomic<unsigned> jobs_ = 0;   // 0 outside run().
  std::atomic<unsigned> tasks_ = 0;  // Tasks spawned so far, counted only up to `jobs_`.
  unsigned limit_ = UINT32_MAX;

  std::atomic<bool> has_failed_ = false;
  std::exception_ptr failure_;
};

// The calls of one for_each(). The caller waits only for calls that have begun, so it needs no helper to finish.
class SharedLoop : public std::enable_shared_from_this<SharedLoop> {
 public:
  using Spawn = std::function<void(std::function<void()>)>;

  SharedLoop(std::size_t count, const std::function<void(std::size_t)>& work, Spawn spawn)
      : count_(count), work_(work), spawn_(std::move(spawn)) {}

  void run() {
    take_calls();
    std::unique_lock lock(mutex_);
    all_done_.wait(lock, [&] { return done_ == count_; });
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  // Each thread that finds work asks for two more, so a loop of quick calls starts few. A helper may start after the
  // loop has ended, and must then touch nothing but this object.
  void take_calls() {
    std::size_t number = next_++;
    for (int asked = 0; asked < 2 && number + 1 + asked < count_; ++asked) ask_for_helper();
    for (; number < count_; number = next_++) {
      std::exception_ptr failure;
      try {
        const MemoryGate gate(callers_gate_);
        work_(number);
      } catch (...) {
        failure = std::current_exception();
      }
      const std::scoped_lock lock(mutex_);
      if (failure && (!failure_ || number < failed_number_)) {
        failure_ = std::move(failure);
        failed_number_ = number;
      }
      if (++done_ == count_) all_done_.notify_all();
    }
  }

  void ask_for_helper() try {
    spawn_([loop = shared_from_this()] { loop->take_calls(); });
  } catch (const std::exception&) {
    return;  // The system has no thread or memory to spare, so this thread does the work.
  }

  const std::size_t count_;
  const std::function<void(std::size_t)>& work_;
  const Spawn spawn_;
  MemoryGate* const callers_gate_ = MemoryGate::current();
  std::atomic<std::size_t> next_ = 0;

  std::mutex mutex_;  // Guards the next four.
  std::condition_variable all_done_;
  std::size_t done_ = 0;
  std::exception_ptr failure_;  // That of the lowest number, so that it does not depend on the threads.
  std::size_t failed_number_ = 0;
};

// Set on the threads of a for_each() that has no executor, so that an inner loop shares them.
thread_local ThreadPool* pool_of_loop = nullptr;

template <typename T>
struct Restore {
  T*& variable;
  T* earlier;
  ~Restore() { variable = earlier; }
};

}  // namespace

void Executor::run_here(Task& task) {
  const Restore<Executor> restore{executor_of_task, std::exchange(executor_of_task, this)};
  task.run();
}

std::unique_ptr<Executor> make_tbb_executor() { return std::make_unique<TbbExecutor>(); }

void for_each(std::size_t count, const std::function<void(std::size_t)>& work) {
  if (count < 2) return count == 0 ? void() : work(0);
  if (Executor* executor = executor_of_task) {
    const auto spawn = [executor](std::function<void()> helper) { executor->spawn(make_task(std::move(helper))); };
    return std::make_shared<SharedLoop>(count, work, spawn)->run();
  }
  ThreadPool own(threads_that_fit(ThreadCount::kOnNetwork));
  ThreadPool* pool = pool_of_loop != nullptr ? pool_of_loop : &own;
  const Restore<ThreadPool> restore{pool_of_loop, std::exchange(pool_of_loop, pool)};
  const auto spawn = [pool](std::function<void()> helper) {
    pool->submit([pool, helper = std::move(helper)] {
      pool_of_loop = pool;
      helper();
    });
  };
  std::make_shared<SharedLoop>(count, work, spawn)->run();
}

Usage Usage::now() {
  rusage used{};
  ::getrusage(RUSAGE_SELF, &used);
  const auto seconds = [](const timeval& time) {
    return static_cast<double>(time.tv_sec) + 1e-6 * static_cast<double>(time.tv_usec);
  };
  return {std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(),
          seconds(used.ru_utime) + seconds(used.ru_stime), used.ru_nvcsw, used.ru_nivcsw};
}

unsigned usable_cores() {
  cpu_set_t usable;
  return ::sched_getaffinity(0, sizeof usable, &usable) == 0 ? CPU_COUNT(&usable) : 1;
}

unsigned ThreadCount::update(const Usage& now) {
  const double elapsed = now.wall_seconds - last_.wall_seconds;
  if (elapsed < 0.09) return count_;
  const bool cores_are_idle = now.cpu_seconds - last_.cpu_seconds < 0.7 * cores_ * elapsed;
  // Idle cores have other causes too. Few waits suggest a slow index writer, and many preemptions a busy machine.
  const std::int64_t waits = now.waits - last_.waits;
  const bool waited_for_storage =
      static_cast<double>(waits) > 100 * cores_ * elapsed && waits > 2 * (now.preemptions - last_.preemptions);
  if (cores_are_idle && waited_for_storage) count_ = std::max(count_, std::min(4 * count_, kMostOnDisk));
  last_ = now;
  return count_;
}

}  // namespace ckptdb::parallel
