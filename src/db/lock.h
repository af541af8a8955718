#pragma once

#include <string>

#include "util/descriptor.h"
#include "util/result.h"

namespace ckptdb::db {

// Another process is updating the index. The message names it.
class Busy : public Fatal {
 public:
  using Fatal::Fatal;
};

// An exclusive lock for updating one index. The kernel releases it when the process ends, even after a crash.
class Lock {
 public:
  // Throws Busy at once if another process has the lock.
  explicit Lock(const std::string& index_file);
  ~Lock();
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;

 private:
  std::string file_;
  Descriptor handle_;
};

}  // namespace ckptdb::db
