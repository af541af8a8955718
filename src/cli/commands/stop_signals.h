#pragma once

#include <atomic>

namespace ckptdb::cli {

// From now on SIGINT, SIGTERM and SIGHUP set this flag, and end the process a second later if it is still running.
// A call to a dead file server may never return, and an update is safe to kill at any moment.
const std::atomic<bool>& catch_stop_signals();

// If a stop signal was caught, ends the process with that signal, so that shells and schedulers see the cause.
void end_by_stop_signal();

}  // namespace ckptdb::cli
