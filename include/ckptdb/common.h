#pragma once

#include <stdexcept>

#define CKPTDB_PUBLIC __attribute__((visibility("default")))

namespace ckptdb {

// The call could not be carried out. what() names the file and the cause.
// A damaged checkpoint is not a failure: it is a result, with a status and problems.
class CKPTDB_PUBLIC Failure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The release of the library that is loaded, such as "1.0.0".
CKPTDB_PUBLIC const char* version();

}  // namespace ckptdb
