#include "util/memory_gate.h"

#include <array>
#include <condition_variable>
#include <mutex>

#include "util/limits.h"

namespace ckptdb {
namespace {

struct SizeClass {
  std::size_t above_bytes;
  int free_slots;
};

// A thread takes one slot of each class up to its size, always in this order, so threads cannot deadlock.
std::array<SizeClass, 3> size_classes = {{{1 * limits::kMiB, 16}, {4 * limits::kMiB, 4}, {16 * limits::kMiB, 1}}};
std::mutex slots_mutex;
std::condition_variable slot_freed;

thread_local MemoryGate* outermost_gate = nullptr;

}  // namespace

MemoryGate::MemoryGate() {
  if (outermost_gate == nullptr) outermost_gate = this;
}

MemoryGate::~MemoryGate() {
  if (outermost_gate == this) outermost_gate = nullptr;
  if (classes_held_ == 0) return;
  const std::scoped_lock lock(slots_mutex);
  for (std::size_t i = 0; i < classes_held_; ++i) ++size_classes[i].free_slots;
  slot_freed.notify_all();
}

void MemoryGate::admit(std::size_t bytes) {
  if (outermost_gate == nullptr) return;
  for (std::size_t& held = outermost_gate->classes_held_;
       held < size_classes.size() && bytes > size_classes[held].above_bytes; ++held) {
    std::unique_lock lock(slots_mutex);
    slot_freed.wait(lock, [&] { return size_classes[held].free_slots > 0; });
    --size_classes[held].free_slots;
  }
}

}  // namespace ckptdb
