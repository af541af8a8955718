#pragma once

#include <cstddef>

namespace ckptdb {

// Bounds memory when many threads meet large files at once. While a MemoryGate lives, its thread waits in admit() for
// a slot before it takes a large buffer, and keeps that slot until the gate is destroyed.
class MemoryGate {
 public:
  MemoryGate();

  // For a thread that does a part of the work of `owner`, which may be null. Of all such threads, one at a time takes
  // large buffers, and it uses the slots of `owner`.
  explicit MemoryGate(MemoryGate* owner);

  ~MemoryGate();
  MemoryGate(const MemoryGate&) = delete;
  MemoryGate& operator=(const MemoryGate&) = delete;

  // While a Pass lives, its thread waits for no slot. It is for a thread that holds a lock which others may want.
  class Pass {
   public:
    Pass();
    ~Pass();
    Pass(const Pass&) = delete;
    Pass& operator=(const Pass&) = delete;
  };

  // This thread's gate, or null.
  static MemoryGate* current();

  // Does nothing on a thread that has no gate.
  static void admit(std::size_t bytes);

  // Frees every slot. Call it after abandoning hung threads, which would never give their slots back.
  static void forget_holders();

 private:
  void take_slots(std::size_t bytes);

  MemoryGate* owner_ = nullptr;
  MemoryGate* replaced_;  // The gate that this thread had before.
  bool is_turn_taken_ = false;
  bool has_owners_turn_ = false;
  std::size_t generation_;  // Slots that were taken before forget_holders() no longer count.
  std::size_t classes_held_ = 0;
};

}  // namespace ckptdb
