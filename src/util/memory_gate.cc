#include "util/memory_gate.h"

#include <array>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <utility>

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

MemoryGate::MemoryGate() : replaced_(outermost_gate), generation_(gate_generation) {
  if (outermost_gate == nullptr) outermost_gate = this;
}

MemoryGate::MemoryGate(MemoryGate* owner) : owner_(owner), replaced_(outermost_gate), generation_(gate_generation) {
  if (owner != nullptr) outermost_gate = this;
}

MemoryGate* MemoryGate::current() { return passes_held > 0 ? nullptr : outermost_gate; }

MemoryGate::~MemoryGate() {
  outermost_gate = replaced_;
  if (classes_held_ == 0 && !has_owners_turn_) return;
  const std::scoped_lock lock(slots_mutex);
  if (has_owners_turn_) owner_->is_turn_taken_ = false;
  for (std::size_t i = 0; i < classes_held_ && generation_ == gate_generation; ++i) ++size_classes[i].free_slots;
  slot_freed.notify_all();
}

void MemoryGate::admit(std::size_t bytes) {
  if (bytes > kAllFree.front().above_bytes && current() != nullptr) current()->take_slots(bytes);
}

void MemoryGate::take_slots(std::size_t bytes) {
  if (owner_ != nullptr) {
    if (!std::exchange(has_owners_turn_, true)) {
      std::unique_lock lock(slots_mutex);
      slot_freed.wait(lock, [&] { return !std::exchange(owner_->is_turn_taken_, true); });
    }
    return owner_->take_slots(bytes);
  }
  for (std::size_t& held = classes_held_; held < size_classes.size() && bytes > kAllFree[held].above_bytes; ++held) {
    std::unique_lock lock(slots_mutex);
    const auto is_forgotten = [&] { return generation_ != gate_generation; };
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
