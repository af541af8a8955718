#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <thread>

namespace ckptdb::test {

// Runs `work` on a thread on which the system call `number` fails with `error`. The threads that it starts inherit
// that. Returns false, and runs nothing, if the system has no seccomp filters.
inline bool with_failing_call(std::uint32_t number, std::uint32_t error, const std::function<void()>& work) {
  std::array<sock_filter, 4> rules = {{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                       BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
                                       BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
                                       BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog filter{rules.size(), rules.data()};
  bool is_filtered = false;
  std::thread([&] {
    is_filtered =
        ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
    if (is_filtered) work();
  }).join();
  return is_filtered;
}

}  // namespace ckptdb::test
