#pragma once

#include <string>
#include <vector>

#include "util/descriptor.h"

namespace ckptdb::storage {

// While one lives, the local directories that its thread lists stay open, and what lies under them is opened from
// there. Otherwise the kernel looks up each name from `/` at every open, which costs round trips on NFS.
class OpenDirectories {
 public:
  OpenDirectories();
  ~OpenDirectories();
  OpenDirectories(const OpenDirectories&) = delete;
  OpenDirectories& operator=(const OpenDirectories&) = delete;

  // The arguments for openat().
  struct Start {
    int directory;
    const char* path;
  };

  // The result is valid while `location` is, and until the next call of keep() or forget().
  static Start start_for(const std::string& location);

  static void keep(const std::string& location, Descriptor directory);

  // Closes them all, so that the next look-up sees a directory that was moved or replaced.
  static void forget();

 private:
  struct Kept {
    std::string location;
    Descriptor directory;
  };

  OpenDirectories* outer_;
  std::vector<Kept> kept_;
};

}  // namespace ckptdb::storage
