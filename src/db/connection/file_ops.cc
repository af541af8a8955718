#include "db/connection/file_ops.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <algorithm>
#include <cstdio>

#include "util/location.h"
#include "util/result.h"

namespace ckptdb::db {
namespace {

[[noreturn]] void throw_cannot(std::string_view action, const std::string& file) {
  throw Fatal(fmt::format("cannot {} {}: {}", action, file, errno_text()));
}

void remove_if_there(const std::string& file) {
  if (::unlink(file.c_str()) != 0 && errno != ENOENT) throw_cannot("remove", file);
}

void copy_attribute(const char* name, const std::string& from, const Descriptor& to) {
  std::vector<char> value(65536);
  const ssize_t length = ::getxattr(from.c_str(), name, value.data(), value.size());
  if (length > 0) ::fsetxattr(to.get(), name, value.data(), length, 0);
}

void copy_permissions(const std::string& from, const std::string& to, bool is_replacement) {
  struct stat status{};
  if (::stat(from.c_str(), &status) != 0) return;
  const Descriptor handle(::open(to.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW));
  mode_t mode = is_replacement ? status.st_mode & 07777U : (status.st_mode & 0666U) | S_IWUSR;
  // Only root can change a file's owner. If the group cannot be kept either, it gets no more access than others.
  if (!(is_replacement && ::fchown(handle.get(), status.st_uid, status.st_gid) == 0) &&
      ::fchown(handle.get(), static_cast<uid_t>(-1), status.st_gid) != 0) {
    struct stat own{};
    if (::fstat(handle.get(), &own) != 0 || own.st_gid != status.st_gid) mode &= ~S_IRWXG | ((mode & S_IRWXO) << 3U);
  }
  // fchmod() would activate the ACL entries that the file inherited from its directory.
  constexpr const char* kPosixAcl = "system.posix_acl_access";
  ::fremovexattr(handle.get(), kPosixAcl);
  if (::fchmod(handle.get(), mode) != 0) throw_cannot("set the mode of", to);
  for (const char* name : {kPosixAcl, "system.nfs4_acl"}) copy_attribute(name, from, handle);
  if (is_replacement) copy_attribute("security.selinux", from, handle);
}

// EINVAL means that the file system has nothing to flush.
std::future<Descriptor> flush_in_background(Descriptor handle, std::string file) {
  if (!handle) throw_cannot("open", file);
  return std::async(std::launch::async, [handle = std::move(handle), file = std::move(file)]() mutable {
    if (::fdatasync(handle.get()) != 0 && errno != EINVAL) throw_cannot("write", file);
    return std::move(handle);
  });
}

}  // namespace

std::string stamp_of(const std::string& file) {
  struct stat status{};
  if (::stat(file.c_str(), &status) != 0) return "";
  return fmt::format("{} {} {}.{}", status.st_ino, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

void remove_journals(const std::string& file) {
  for (const std::string& journal : journals_of(file)) remove_if_there(journal);
}

void remove_database(const std::string& file) {
  remove_if_there(file);
  remove_journals(file);
}

void create_file(const std::string& file, std::string_view content) {
  const Descriptor handle(::open(file.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!handle) throw_cannot("create", file);
  while (!content.empty()) {
    const ssize_t written = ::write(handle.get(), content.data(), content.size());
    if (written < 0 && errno != EINTR) throw_cannot("write", file);
    content.remove_prefix(std::max<ssize_t>(written, 0));
  }
}

void copy_access(const std::string& from, const std::string& to) { copy_permissions(from, to, false); }

std::future<Descriptor> start_flush(const std::string& file) {
  return flush_in_background(Descriptor(::open(file.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW)), file);
}

std::future<Descriptor> copy_content(int from, const std::string& to) {
  constexpr std::size_t kStepBytes = 64U << 20U;
  Descriptor handle(::open(to.c_str(), O_WRONLY | O_CLOEXEC | O_NOFOLLOW));
  if (!handle) throw_cannot("write", to);
  for (ssize_t copied = 1; copied != 0;) {
    // copy_file_range can share blocks or copy on the server, and sendfile works everywhere.
    copied = ::copy_file_range(from, nullptr, handle.get(), nullptr, kStepBytes, 0);
    if (copied <= 0) copied = ::sendfile(handle.get(), from, nullptr, kStepBytes);
    if (copied < 0 && errno != EINTR) throw_cannot("write", to);
  }
  return flush_in_background(std::move(handle), to);
}

void replace_file(const std::string& from, const std::string& to) {
  copy_permissions(to, from, true);
  if (std::rename(from.c_str(), to.c_str()) != 0) throw_cannot("replace", to);
  const Descriptor directory(::open(std::string(parent_of(to)).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (directory) ::fsync(directory.get());
}

std::string unused_damaged_file_of(const std::string& file) {
  std::string name = damaged_file_of(file);
  struct stat status{};
  for (int number = 2; ::lstat(name.c_str(), &status) == 0; ++number)
    name = fmt::format("{}-{}", damaged_file_of(file), number);
  return name;
}

void link_or_copy(const std::string& from, const std::string& to, const std::string& spare) {
  if (::link(from.c_str(), to.c_str()) == 0) return;
  const Descriptor handle(::open(from.c_str(), O_RDONLY | O_CLOEXEC));
  remove_database(spare);
  create_file(spare);
  copy_content(handle.get(), spare).get();
  replace_file(spare, to);
}

bool is_own_regular_file(const std::string& file) {
  struct stat status{};
  return ::lstat(file.c_str(), &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == ::geteuid();
}

std::vector<std::string> journals_of(const std::string& database) {
  return {rollback_journal_of(database), database + "-wal", database + "-shm"};
}

std::vector<std::string> files_during_crawl(const std::string& index_file) {
  const std::string work_file = work_file_of(index_file);
  const std::string spool_file = spool_file_of(index_file);
  return {index_file,
          work_file,
          rollback_journal_of(work_file),
          lock_file_of(index_file),
          spool_file,
          rollback_journal_of(spool_file),
          lock_file_of(spool_file)};
}

bool belongs_to_index(const std::string& file, const std::string& index_file) {
  return file == spare_file_of(index_file) || file.starts_with(damaged_file_of(index_file)) ||
         std::ranges::count(files_during_crawl(index_file), file) > 0 ||
         std::ranges::count(journals_of(index_file), file) > 0;
}

}  // namespace ckptdb::db
