#pragma once

#include <map>
#include <span>
#include <string>

#include "storage/bucket/store.h"
#include "util/byte_cursor.h"
#include "util/descriptor.h"

namespace ckptdb::bucket {

// A listing too long to keep in memory. Blocks of objects go to an unlinked temporary file in the order they come,
// and only the last key of each stays in memory. One thread at a time may add; after that, any number may read.
class Spool {
  struct Block {
    std::size_t offset;
    std::size_t size;
  };
  using Blocks = std::map<std::string, Block, std::less<>>;  // By last key.

 public:
  static constexpr std::size_t kMemoryBytes = std::size_t{1} << 20U;

  // `objects` are sorted, and their span of keys overlaps no other that is added.
  Result<> add(std::span<const Object> objects);

  // Moves through the objects in key order, never backwards.
  class Cursor {
   public:
    explicit Cursor(const Spool& spool) : spool_(spool), block_(spool.blocks_.end()) {}

    // The first object whose key is at least `key`, or null. It is valid until the next call.
    Result<const Object*> seek(std::string_view key);

   private:
    const Spool& spool_;
    Blocks::const_iterator block_;
    std::string bytes_;
    ByteCursor rest_;
    Object object_;
  };

 private:
  Result<> spill();
  Result<> load(const Block& block, std::string& bytes) const;

  Blocks blocks_;
  Descriptor file_;
  std::size_t spilled_bytes_ = 0;
  std::string unspilled_;  // The bytes after those in the file. A short listing needs no file.
};

}  // namespace ckptdb::bucket
