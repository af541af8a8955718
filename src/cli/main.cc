#include <malloc.h>

#include <csignal>
#include <cstdlib>

#include "cli/commands/stop_signals.h"
#include "cli/options/parser.h"
#include "db/lock.h"
#include "util/text.h"
#include "util/utf8.h"

namespace ckptdb::cli {

const std::vector<Command>& commands() {
  static const std::vector<Command> all = {
      index_command(),  ls_command(),    show_command(),    diff_command(),     find_command(),
      du_command(),     check_command(), reclaim_command(), query_command(),    report_command(),
      export_command(), merge_command(), forget_command(),  generate_command(),
  };
  return all;
}

namespace {

ExitCode complain(std::string_view message, ExitCode code) {
  std::vector<std::string> lines;
  for (const std::string_view line : split(message, '\n')) lines.push_back(printable(line));
  output::note("ckptdb: " + joined(lines, "\n"));
  return code;
}

ExitCode run(std::vector<std::string> words) {
  try {
    const std::optional<Invocation> invocation = parse_command_line(std::move(words));
    const ExitCode code = invocation ? invocation->command->run(invocation->arguments) : kDone;
    output::flush();
    return code;
  } catch (const db::Busy& error) {
    return complain(error.what(), kBusy);
  } catch (const std::bad_alloc&) {
    return complain("out of memory", kFailed);
  } catch (const std::exception& error) {
    return complain(error.what(), kFailed);
  }
}

// Each checkpoint takes and frees the same few hundred kilobytes. Without this, glibc would hand them back to the
// system every time, and fault them in again.
void keep_small_buffers_warm() {
  mallopt(M_MMAP_THRESHOLD, 2 << 20);
  mallopt(M_TRIM_THRESHOLD, 8 << 20);
}

}  // namespace
}  // namespace ckptdb::cli

int main(int argc, char** argv) {
  ckptdb::cli::keep_small_buffers_warm();
  std::ignore = std::signal(SIGPIPE, SIG_DFL);  // Quiet on a closed pipe, whatever started us.
  std::ignore = std::signal(SIGXFSZ, SIG_IGN);  // A limit on file size is then an error like a full disk.
  const int code = ckptdb::cli::run({argv + 1, argv + argc});
  if (code == ckptdb::cli::kFailed) ckptdb::cli::end_by_stop_signal();
  return code;
}
