#include "storage/s3/process.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "storage/bucket/reply.h"
#include "util/clock.h"
#include "util/descriptor.h"
#include "util/limits.h"

namespace ckptdb::s3 {
namespace {

// Long enough for a person to answer a prompt.
constexpr int kProcessSeconds = 120;

Result<pid_t> start_shell(std::string command, int output) {
  std::string shell = "/bin/sh";
  std::string flag = "-c";
  const std::array<char*, 4> arguments = {shell.data(), flag.data(), command.data(), nullptr};
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  pid_t child = 0;
  const int number = ::posix_spawn(&child, shell.c_str(), &actions, nullptr, arguments.data(), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  if (number != 0) return fail(Cause::denied, "it cannot be started: " + errno_text(number));
  return child;
}

Result<std::string> read_output(int pipe) {
  const Stopwatch stopwatch;
  std::string output;
  std::array<char, 4096> piece{};
  while (stopwatch.seconds() < kProcessSeconds) {
    pollfd waiting{.fd = pipe, .events = POLLIN};
    if (::poll(&waiting, 1, 1000) <= 0) continue;
    const ssize_t count = ::read(pipe, piece.data(), piece.size());
    if (count == 0) return output;
    if (count > 0) output.append(piece.data(), count);
    if (output.size() > limits::kMiB) return fail(Cause::denied, "it prints too much");
  }
  return fail(Cause::denied, fmt::format("it did not finish in {} seconds", kProcessSeconds));
}

}  // namespace

Result<Keys> keys_from_process(const std::string& command) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return fail(Cause::denied, "it cannot be started: " + errno_text());
  const Descriptor pipe(ends[0]);
  const Result<pid_t> child = start_shell(command, Descriptor(ends[1]).get());
  if (!child) return fail(child.error());

  const Result<std::string> output = read_output(pipe.get());
  if (!output) ::kill(*child, SIGKILL);
  int status = 0;
  while (::waitpid(*child, &status, 0) < 0 && errno == EINTR) {
  }
  if (!output) return fail(output.error());
  if (WIFSIGNALED(status)) return fail(Cause::denied, fmt::format("it was ended by signal {}", WTERMSIG(status)));
  if (status != 0) return fail(Cause::denied, fmt::format("it exited with status {}", WEXITSTATUS(status)));

  const std::optional<bucket::Reply> reply = bucket::parse_reply(*output);
  if (reply && (*reply)["Version"].text != "1") return fail(Cause::denied, "its output lacks \"Version\": 1");
  return parse_json_keys(*output);
}

}  // namespace ckptdb::s3
