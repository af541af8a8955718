#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "storage/archive/catalogue.h"
#include "storage/archive/decompressor.h"
#include "util/hash.h"
#include "util/memory_gate.h"

// A compressed tar can be read only from its start. One pass finds its members, and keeps the pages in which formats
// have their metadata. Any other read goes on from a decompressor that is behind it, or starts a new one.
namespace ckptdb::archive {

class Workshop;

// The right to read compressed tars, which one thread has at a time. That bounds memory, whatever the number of
// threads. Every read takes a turn, and a caller takes one around many reads so that no other thread's come between.
// Take it before any lock. A thread may take it again while it has it.
class Turn {
 public:
  // Threads get their turns in the order of what they are about to read.
  explicit Turn(std::string archive = "", std::int64_t position = 0);
  ~Turn();
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;

  // Call it after abandoning hung threads, one of which may have the turn for ever.
  static void forget_holder();

 private:
  std::shared_ptr<Workshop> taken_;  // Null if the thread had the turn already.
  MemoryGate::Pass pass_;            // A thread that waits for the turn may hold the slots that this one would need.
};

struct CompressedTar {
  Hash identity;  // Of the file, as it is now.
  Codec codec;
  std::int64_t bytes = 0;   // Its length once decompressed.
  bool is_spoiled = false;  // It fails a checksum that covers all its members.

  // Reads `file` through, and sets the two fields above. The error is Cause::unsupported if no tar is inside.
  Result<Catalogue> read_through(const storage::File& file, std::int64_t most_bytes);

  Result<> read(const storage::File& file, std::int64_t offset, std::span<char> out) const;
};

}  // namespace ckptdb::archive
