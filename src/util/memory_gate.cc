#include "util/memory_gate.h"

#include <array>
#include <atomic>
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
constexpr std::array<SizeClass, 3> kAllFree = {{{1 * limits::kMiB, 16}, {4 * limits::kMiB, 4}, {16 * limits::kMiB, 1}}};
std::array<SizeClass, 3> size_classes = kAllFree;
std::atomic<std::size_t> gate_generation = 0;
std::mutex slots_mutex;
std::condition_variable slot_freed;

thread_local MemoryGate* outermost_gate = nullptr;
thread_local int passes_held = 0;

}  // namespace

MemoryGate::Pass::Pass() { ++passes_held; }

MemoryGate::Pass::~Pass() { --passes_held; }

MemoryGate::MemoryGate() : generation_(gate_generation) {
  if (outermost_gate == nullptr) outermost_gate = this;
}

MemoryGate::~MemoryGate() {
  if (outermost_gate == this) outermost_gate = nullptr;
  if (classes_held_ == 0) return;
  const std::scoped_lock lock(slots_mutex);
  if (generation_ != gate_generation) return;
  for (std::size_t i = 0; i < classes_held_; ++i) ++size_classes[i].free_slots;
  slot_freed.notify_all();
}

void MemoryGate::admit(std::size_t bytes) {
  if (outermost_gate == nullptr || passes_held > 0) return;
  for (std::size_t& held = outermost_gate->classes_held_;
       held < size_classes.size() && bytes > kAllFree[held].above_bytes; ++held) {
    std::unique_lock lock(slots_mutex);
    const auto is_forgotten = [] { return outermost_gate->generation_ != gate_generation; };
    slot_freed.wait(lock, [&] { return size_classes[held].free_slots > 0 || is_forgotten(); });
    if (is_forgotten()) return;
    --size_classes[held].free_slots;
  }
}

void MemoryGate::forget_holders() {
  const std::scoped_lock lock(slots_mutex);
  ++gate_generation;
  size_classes = kAllFree;
  slot_freed.notify_all();
}

}  // namespace ckptdb
