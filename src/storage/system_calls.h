#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

// Facts about newer kernels, which the headers of RHEL 8 lack. They are the same on x86-64 and Arm.
namespace ckptdb::storage {

constexpr std::uint64_t kStatxMountRoot = 0x2000;

// Calls openat2() with RESOLVE_NO_SYMLINKS. It fails on Linux before 5.6.
inline int openat_without_symlinks(int directory, const char* path, int flags) {
  constexpr long kOpenat2 = 437;
  struct {
    std::uint64_t flags;
    std::uint64_t mode = 0;
    std::uint64_t resolve = 0x04;
  } how{static_cast<unsigned>(flags)};
  return static_cast<int>(::syscall(kOpenat2, directory, path, &how, sizeof how));
}

}  // namespace ckptdb::storage
