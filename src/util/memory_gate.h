#pragma once

#include <cstddef>

namespace ckptdb {

// Bounds memory when many threads meet large files at once. While a MemoryGate lives, its thread waits in admit() for
// a slot before it takes a large buffer, and keeps that slot until the gate is destroyed.
class MemoryGate {
 public:
  MemoryGate();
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

  // Does nothing on a thread that has no gate.
  static void admit(std::size_t bytes);

  // Frees every slot. Call it after abandoning hung threads, which would never give their slots back.
  static void forget_holders();

 private:
  std::size_t generation_;  // Slots that were taken before forget_holders() no longer count.
  std::size_t classes_held_ = 0;
};

}  // namespace ckptdb
