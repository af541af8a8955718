#include "util/memory_gate.h"

#include <array>
#include <condition_variable>
#include <mutex>

#include "util/limits.h"

namespace ckptdb {
namespace {

struct Lane {
  std::size_t above_bytes;
  int free_turns;
};

// Threads take the lanes in this order and never go back, so they cannot wait for each other in a circle.
std::array<Lane, 3> lanes = {{{1 * limits::kMiB, 16}, {4 * limits::kMiB, 4}, {16 * limits::kMiB, 1}}};
std::mutex lanes_mutex;
std::condition_variable turn_freed;

thread_local MemoryGate* outermost_gate = nullptr;

}  // namespace

MemoryGate::MemoryGate() {
  if (outermost_gate == nullptr) outermost_gate = this;
}

MemoryGate::~MemoryGate() {
  if (outermost_gate == this) outermost_gate = nullptr;
  if (lanes_held_ == 0) return;
  const std::scoped_lock lock(lanes_mutex);
  for (std::size_t i = 0; i < lanes_held_; ++i) ++lanes[i].free_turns;
  turn_freed.notify_all();
}

void MemoryGate::admit(std::size_t bytes) {
  if (outermost_gate == nullptr) return;
  for (std::size_t& held = outermost_gate->lanes_held_; held < lanes.size() && bytes > lanes[held].above_bytes;
       ++held) {
    std::unique_lock lock(lanes_mutex);
    turn_freed.wait(lock, [&] { return lanes[held].free_turns > 0; });
    --lanes[held].free_turns;
  }
}

}  // namespace ckptdb
