#include "prune/open_directory.h"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/xattr.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <fstream>
#include <memory>

#include "util/clock.h"
#include "util/limits.h"
#include "util/location.h"
#include "util/text.h"

namespace ckptdb::prune {
namespace {

constexpr int kDirectoryFlags = O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
constexpr std::size_t kMostRecordBytes = 256 * limits::kMiB;

tl::unexpected<Error> failure_at(std::string_view action, const std::string& location) {
  const Cause cause = errno == ENOENT ? Cause::missing : errno == EACCES || errno == EPERM ? Cause::denied : Cause::io;
  std::string why = errno == ELOOP || errno == ENOTDIR ? "it is a symlink or a file" : errno_text();
  if (errno == ENOSPC || errno == EDQUOT) why += ". A trash needs a few blocks, so purge or delete something first";
  return fail(cause, fmt::format("Cannot {} {}: {}.", action, location, why), location);
}

std::optional<Status> status_at(int directory, const char* name, int flags) {
  Status status;
  if (::fstatat(directory, name, &status.facts, flags | AT_SYMLINK_NOFOLLOW) != 0) return std::nullopt;
  struct statx more{};
  const bool has_birth = ::statx(directory, name, flags | AT_SYMLINK_NOFOLLOW, STATX_BTIME, &more) == 0 &&
                         (more.stx_mask & STATX_BTIME) != 0;
  status.identity = std::to_string(status.facts.st_ino);
  if (has_birth) status.identity += fmt::format(" {}.{}", more.stx_btime.tv_sec, more.stx_btime.tv_nsec);
  return status;
}

// A bind mount has the device of its source, so only the mount's id tells it apart.
std::string mount_of(const Descriptor& handle) {
  std::ifstream facts(fmt::format("/proc/self/fdinfo/{}", handle.get()));
  for (std::string line; std::getline(facts, line);) {
    if (line.starts_with("mnt_id:")) return line;
  }
  return "";
}

bool copy_acl(const Descriptor& from, const Descriptor& to) {
  constexpr const char* kName = "system.posix_acl_access";
  std::string acl(64 * limits::kKiB, '\0');
  const ssize_t size = ::fgetxattr(from.get(), kName, acl.data(), acl.size());
  if (size >= 0) return ::fsetxattr(to.get(), kName, acl.data(), size, 0) == 0;
  if (errno != ENODATA) return errno == ENOTSUP;
  return ::fremovexattr(to.get(), kName) == 0 || errno == ENODATA || errno == ENOTSUP;
}

}  // namespace

OpenDirectory::OpenDirectory(Descriptor handle, std::string location, Status status, std::string mount)
    : handle_(std::move(handle)),
      location_(std::move(location)),
      status_(std::move(status)),
      mount_(std::move(mount)) {}

Result<OpenDirectory> OpenDirectory::adopt(Descriptor handle, std::string location) {
  std::optional<Status> status = handle ? status_at(handle.get(), "", AT_EMPTY_PATH) : std::nullopt;
  if (!status) return failure_at("open", location);
  std::string mount = mount_of(handle);
  return OpenDirectory(std::move(handle), std::move(location), std::move(*status), std::move(mount));
}

Result<OpenDirectory> OpenDirectory::at(const std::string& location) {
  std::string reached = "/";
  Descriptor handle(::open("/", O_PATH | kDirectoryFlags));
  for (const std::string_view name : split(location, '/')) {
    if (name.empty() || !handle) continue;
    reached = child_of(reached, name);
    handle = Descriptor(::openat(handle.get(), std::string(name).c_str(), O_PATH | kDirectoryFlags));
  }
  if (!handle) return failure_at("open", reached);
  return adopt(Descriptor(::openat(handle.get(), ".", O_RDONLY | kDirectoryFlags)), location);
}

tl::unexpected<Error> OpenDirectory::failure(std::string_view action, const std::string& name) const {
  return failure_at(action, name.empty() ? location_ : child_of(location_, name));
}

Result<OpenDirectory> OpenDirectory::open_child(const std::string& name) const {
  std::string location = name == "." ? location_ : child_of(location_, name);
  if (depth_ >= limits::kDirectoryDepth) return fail(Cause::limit, location + " lies too deep.", location);
  OpenDirectory child =
      CKPTDB_TRY(adopt(Descriptor(::openat(handle_.get(), name.c_str(), O_RDONLY | kDirectoryFlags)), location));
  if (child.mount_ != mount_ || child.status_.facts.st_dev != status_.facts.st_dev)
    return fail(Cause::skipped, location + " is a mount point.", location);
  child.depth_ = depth_ + 1;
  return child;
}

Result<OpenDirectory> OpenDirectory::open(std::string_view path) const {
  const std::size_t slash = path.find('/');
  Result<OpenDirectory> child = open_child(std::string(path.substr(0, slash)));
  return child && slash != std::string_view::npos ? child->open(path.substr(slash + 1)) : std::move(child);
}

Result<std::vector<OpenDirectory::Name>> OpenDirectory::names() const {
  const int copy = ::openat(handle_.get(), ".", O_RDONLY | kDirectoryFlags);
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(copy >= 0 ? ::fdopendir(copy) : nullptr, ::closedir);
  if (!stream) return failure("list", "");
  std::vector<Name> names;
  for (errno = 0; const dirent* entry = ::readdir(stream.get()); errno = 0) {  // NOLINT(concurrency-mt-unsafe)
    if (!is_one_of(entry->d_name, {".", ".."}))
      names.push_back({entry->d_name, entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN});
  }
  if (errno != 0) return failure("list", "");
  std::ranges::sort(names, {}, &Name::text);
  return names;
}

Result<Status> OpenDirectory::look_at(const std::string& name) const {
  std::optional<Status> status = status_at(handle_.get(), name.c_str(), 0);
  if (!status) return failure("look at", name);
  return std::move(*status);
}

Result<std::string> OpenDirectory::read(const std::string& name) const {
  const struct stat facts = CKPTDB_TRY(look_at(name)).facts;
  if (!S_ISREG(facts.st_mode) || std::cmp_greater(facts.st_size, kMostRecordBytes))
    return fail(Cause::corrupt, child_of(location_, name) + " is not a record of ckptdb-prune.");
  const Descriptor file(::openat(handle_.get(), name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  std::string text(facts.st_size, '\0');
  if (!file || ::read(file.get(), text.data(), text.size()) != facts.st_size) return failure("read", name);
  return text;
}

Result<Contents> OpenDirectory::measure(const std::string& name) const {
  Contents contents;
  CKPTDB_TRY(measure(name, ".", contents));
  return contents;
}

Result<> OpenDirectory::measure(const std::string& name, const std::string& path, Contents& contents) const {
  const struct stat facts = CKPTDB_TRY(look_at(name)).facts;
  if (S_ISREG(facts.st_mode)) {
    contents.stamp.add(
        path, facts.st_size,
        facts.st_mtim.tv_sec * static_cast<std::uint64_t>(kNanosecondsPerSecond) + facts.st_mtim.tv_nsec);
    contents.bytes += facts.st_size;
  }
  if (!S_ISDIR(facts.st_mode)) return {};
  const OpenDirectory below = CKPTDB_TRY(open_child(name));
  for (const Name& one : CKPTDB_TRY(below.names()))
    CKPTDB_TRY(below.measure(one.text, path == "." ? one.text : child_of(path, one.text), contents));
  return {};
}

// Some file systems have no locks, and the work is safe without one unless two runs meet.
Result<> OpenDirectory::lock() const {
  if (::flock(handle_.get(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return {};
  return fail(Cause::io, fmt::format("Another process has locked {}.", location_));
}

// The Trainer rotates its steps, and many scripts pick the newest run, by the time of a directory.
template <typename Change>
bool OpenDirectory::keeping_time(const Change& change) const {
  struct stat before{};
  if (::fstat(handle_.get(), &before) != 0 || !change()) return false;
  const std::array<timespec, 2> times = {timespec{0, UTIME_OMIT}, before.st_mtim};
  std::ignore = ::futimens(handle_.get(), times.data());  // Only root and the owner may.
  return true;
}

Result<OpenDirectory> OpenDirectory::make_like(const OpenDirectory& model, const std::string& name) const {
  if (!keeping_time([&] { return ::mkdirat(handle_.get(), name.c_str(), 0700) == 0; })) return failure("make", name);
  OpenDirectory made = CKPTDB_TRY(open_child(name));
  // The owner of this directory could have put someone else's in its place, to have it opened up.
  const bool is_new = CKPTDB_TRY(made.names()).empty();
  if (!is_new) return fail(Cause::changed, made.location_ + " was replaced.");
  const struct stat& like = model.status_.facts;
  const int handle = made.handle_.get();
  const bool has_group = ::fchown(handle, like.st_uid, like.st_gid) == 0 ||
                         (errno == EPERM && ::fchown(handle, static_cast<uid_t>(-1), like.st_gid) == 0);
  if (!has_group && errno != EPERM) return failure("give away", name);
  // Another group gets no more than all others have.
  const mode_t mode = has_group ? like.st_mode : (like.st_mode & ~S_IRWXG) | ((like.st_mode & S_IRWXO) << 3);
  if (!copy_acl(model.handle_, made.handle_) || (::fchmod(handle, (mode & 07777) | S_IRWXU) != 0 && errno != EPERM))
    return failure("set the permissions of", name);
  return made;
}

Result<> OpenDirectory::write(const std::string& name, std::string_view text) const {
  const Descriptor file(::openat(handle_.get(), name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644));
  if (!file || (::fchmod(file.get(), 0644) != 0 && errno != EPERM)) return failure("write", name);
  while (!text.empty()) {
    const ssize_t written = ::write(file.get(), text.data(), text.size());
    if (written < 0) return failure("write", name);
    text.remove_prefix(written);
  }
  if (::fsync(file.get()) != 0 || (::fsync(handle_.get()) != 0 && errno != EINVAL)) return failure("write", name);
  return {};
}

int OpenDirectory::rename_new(const std::string& name, const OpenDirectory& to, const std::string& new_name) const {
  const int from = handle_.get();
  const int into = to.handle_.get();
  if (::renameat2(from, name.c_str(), into, new_name.c_str(), RENAME_NOREPLACE) == 0) return 0;
  if (errno != EINVAL && errno != ENOSYS) return -1;
  // NFS and Lustre lack that flag. A plain rename can replace only a file or an empty directory, and a link never does.
  const Result<Status> ours = look_at(name);
  const Result<Status> theirs = to.look_at(new_name);
  if (!ours || (!theirs && theirs.error().cause != Cause::missing)) return -1;
  const bool is_half_done = theirs && !ours->is_directory() && theirs->identity == ours->identity;
  errno = EEXIST;
  if (theirs && !is_half_done) return -1;
  if (ours->is_directory()) return ::renameat(from, name.c_str(), into, new_name.c_str());
  if (is_half_done || ::linkat(from, name.c_str(), into, new_name.c_str(), 0) == 0)
    return ::unlinkat(from, name.c_str(), 0);
  return errno == EPERM || errno == ENOTSUP ? ::renameat(from, name.c_str(), into, new_name.c_str()) : -1;
}

Result<> OpenDirectory::move(const std::string& name, const OpenDirectory& to, const std::string& new_name) const {
  if (keeping_time([&] { return to.keeping_time([&] { return rename_new(name, to, new_name) == 0; }); })) return {};
  if (errno != EEXIST) return failure("move", name);
  return fail(Cause::changed, fmt::format("The name {} has been taken.", child_of(to.location_, new_name)));
}

Result<> OpenDirectory::remove_file(const std::string& name) const {
  if (::unlinkat(handle_.get(), name.c_str(), 0) != 0 && errno != ENOENT) return failure("delete", name);
  return {};
}

Result<> OpenDirectory::remove_if_empty(const std::string& name) const {
  if (keeping_time([&] { return ::unlinkat(handle_.get(), name.c_str(), AT_REMOVEDIR) == 0; })) return {};
  if (errno == ENOTEMPTY || errno == EEXIST || errno == ENOENT) return {};
  return failure("remove", name);
}

Result<> OpenDirectory::remove_tree(const std::string& name) const {
  if (!CKPTDB_TRY(look_at(name)).is_directory()) return remove_file(name);
  const OpenDirectory below = CKPTDB_TRY(open_child(name));
  for (const Name& one : CKPTDB_TRY(below.names())) CKPTDB_TRY(below.remove_tree(one.text));
  if (::unlinkat(handle_.get(), name.c_str(), AT_REMOVEDIR) != 0) return failure("delete", name);
  return {};
}

}  // namespace ckptdb::prune
