#pragma once

#include <atomic>

namespace ckptdb::cli {

// From now on SIGINT, SIGTERM and SIGHUP set this flag, and end the process a second later if it is still running.
// A call to a dead file server may never return, and an update is safe to kill at any moment.
const std::atomic<bool>& catch_stop_signals();

// If one was caught, dies of it, so that shells and schedulers see why.
void end_by_stop_signal();

}  // namespace ckptdb::cli
