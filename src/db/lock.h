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

// The right to update one index. The system takes it back when the process ends, however that happens.
class Lock {
 public:
  // Never waits: throws Busy.
  explicit Lock(const std::string& index_file);
  ~Lock();
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;

 private:
  std::string file_;
  Descriptor handle_;
};

}  // namespace ckptdb::db
