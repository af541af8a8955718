#include "cli/output/output_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <filesystem>

#include "cli/output/terminal.h"
#include "db/connection/file_ops.h"
#include "db/update/roots.h"
#include "util/clock.h"
#include "util/descriptor.h"
#include "util/location.h"
#include "util/result.h"
#include "util/text.h"
#include "util/utf8.h"

namespace ckptdb::cli {
namespace {

[[noreturn]] void refuse_output(const std::string& file, std::string_view cause) {
  throw Fatal(fmt::format("cannot write {}: {}", file, cause));
}

// Follows a symlink even to a file that is not there yet.
std::string output_target(const std::string& typed) {
  constexpr int kMostLinks = 40;
  std::filesystem::path path = std::filesystem::absolute(typed);
  std::error_code absent;
  for (int links = 0; links < kMostLinks && std::filesystem::is_symlink(path, absent); ++links) {
    path = path.parent_path() / std::filesystem::read_symlink(path);
  }
  return resolve_location(path);
}

bool is_sqlite_file(const std::string& path) {
  constexpr std::string_view kMagic = "SQLite format 3";
  const Descriptor handle(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string start(kMagic.size(), '\0');
  return handle && ::read(handle.get(), start.data(), start.size()) > 0 && start == kMagic;
}

bool write_whole(const Descriptor& handle, std::string_view content) {
  while (!content.empty()) {
    const ssize_t written = ::write(handle.get(), content.data(), content.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) content.remove_prefix(written);
  }
  return true;
}

// Names in the content may hold control characters, which a terminal would obey.
std::string for_stream(int descriptor, std::string_view content) {
  if (::isatty(descriptor) == 0) return std::string(content);
  std::vector<std::string> lines;
  for (const std::string_view line : split(content, '\n')) lines.push_back(printable(line));
  return joined(lines, "\n");
}

}  // namespace

OutputFile::OutputFile(const std::string& typed, db::Connection& index, const std::string& index_file)
    : typed_(typed), index_file_(index_file), is_stream_(typed == "-" || typed == "/dev/stdout") {
  if (is_stream_) return;
  if (typed.empty() || is_url(typed)) throw Fatal(fmt::format("cannot write '{}': expected a local file, or -", typed));
  struct stat status{};
  const bool exists = ::stat(typed.c_str(), &status) == 0;
  if (!exists && errno != ENOENT) refuse_output(typed, errno_text());
  if (S_ISDIR(status.st_mode) || typed.ends_with('/')) refuse_output(typed, "it is a directory. Name a file in it");
  is_stream_ = exists && !S_ISREG(status.st_mode);
  path_ = is_stream_ ? typed : output_target(typed);
  if (is_stream_) return;
  if (db::belongs_to_index(path_, output_target(index_file)))
    refuse_output(typed, "it is the index, or one of its files");
  if (is_sqlite_file(path_)) refuse_output(typed, "it is a database. To read an index, name it with --db");
  if (const std::optional<std::string> checkpoint = db::indexed_checkpoint_around(index, path_)) {
    refuse_output(typed, "that would change the checkpoint " + *checkpoint);
  }
}

void OutputFile::write(std::string_view content) const {
  if (path_.empty()) return print(for_stream(STDOUT_FILENO, content));
  if (is_stream_) {
    const Descriptor handle(::open(path_.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY));
    if (!handle || !write_whole(handle, for_stream(handle.get(), content))) refuse_output(typed_, errno_text());
    return;
  }
  // Not named *.prom, or node_exporter would read it.
  const std::string draft =
      child_of(parent_of(path_), fmt::format(".ckptdb-{}-{}.tmp", ::getpid(), unix_nanoseconds()));
  const Descriptor handle(::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!handle) refuse_output(typed_, errno_text());
  try {
    if (!write_whole(handle, content) || ::fsync(handle.get()) != 0) refuse_output(typed_, errno_text());
    if (::access(path_.c_str(), F_OK) != 0) db::copy_access(index_file_, draft);
    db::replace_file(draft, path_);
  } catch (const Fatal&) {
    ::unlink(draft.c_str());
    throw;
  }
}

}  // namespace ckptdb::cli
