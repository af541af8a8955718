#include "cli/options/program.h"

#include <fmt/format.h>
#include <malloc.h>
#include <pthread.h>

#include <csignal>
#include <cstdlib>
#include <system_error>

#include "cli/options/parser.h"
#include "cli/options/update_options.h"
#include "db/connection/lock.h"
#include "db/connection/sqlite.h"
#include "util/limits.h"
#include "util/openssl_config.h"
#include "util/text.h"
#include "util/utf8.h"

namespace ckptdb::cli {

namespace {

ExitCode run_command(Commands commands, std::vector<std::string> words) {
  const auto report_error = [&](std::string_view message, ExitCode code) {
    std::vector<std::string> lines;
    for (const std::string_view line : split(message, '\n')) lines.push_back(printable(line));
    note(fmt::format("{}: {}", commands.front().program, joined(lines, "\n")));
    return code;
  };
  try {
    const std::optional<Invocation> invocation = parse_command_line(commands, std::move(words));
    const ExitCode code = invocation ? invocation->command->run(invocation->arguments) : kDone;
    flush();
    return code;
  } catch (const db::Busy& error) {
    return report_error(error.what(), kBusy);
  } catch (const std::bad_alloc&) {
    return report_error("out of memory", kFailed);
  } catch (const std::system_error& error) {
    const bool lacks_thread = error.code() == std::errc::resource_unavailable_try_again;
    return report_error(lacks_thread ? "cannot start a thread. See `ulimit -u` and `ulimit -v`" : error.what(),
                        kFailed);
  } catch (const std::exception& error) {
    return report_error(error.what(), kFailed);
  }
}

// Each checkpoint takes and frees the same few hundred kilobytes. Without this, glibc would hand them back to the
// system every time, and fault them in again.
void keep_freed_buffers() {
  mallopt(M_MMAP_THRESHOLD, 2 << 20);
  mallopt(M_TRIM_THRESHOLD, 8 << 20);
}

// By default a thread's stack follows `ulimit -s`, which clusters often set very high.
void fix_stack_size() {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 4 * limits::kMiB);
  pthread_setattr_default_np(&attributes);
  pthread_attr_destroy(&attributes);
}

}  // namespace

int run_program(Commands commands, int argc, char** argv) {
  fix_stack_size();
  keep_freed_buffers();
  db::stop_counting_memory();
  if (CKPTDB_BUNDLED) ignore_openssl_config();
  std::ignore = std::signal(SIGPIPE, SIG_DFL);  // End quietly on a closed pipe, even if our parent ignored this.
  std::ignore = std::signal(SIGXFSZ, SIG_IGN);  // Report a file size limit as a write error, like a full disk.
  const int code = run_command(commands, {argv + 1, argv + argc});
  if (code == kFailed) end_by_stop_signal();
  return code;
}

}  // namespace ckptdb::cli
