#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/trash.h"
#include "util/descriptor.h"
#include "util/result.h"

// Every call that moves or deletes a user's file is in open_directory.cc. Each names one entry of a directory that is
// already open, so that nobody can redirect it by swapping a directory for a symlink.
namespace ckptdb::prune {

struct Status {
  struct stat facts{};
  std::string identity;  // Its inode and birth time, which a rename keeps and a copy does not.

  [[nodiscard]] bool is_directory() const { return S_ISDIR(facts.st_mode); }
};

struct Contents {
  model::FileStamp stamp;
  std::int64_t bytes = 0;
};

// Errors have Cause::missing if nothing is there, and Cause::skipped for a mount point.
class OpenDirectory {
 public:
  // The path may cross mounts, but may have no symlink.
  static Result<OpenDirectory> at(const std::string& location);

  [[nodiscard]] const std::string& location() const { return location_; }
  [[nodiscard]] const Status& status() const { return status_; }  // As it was when it was opened.

  // `path` is relative, and has no `..`. No part of it may be a symlink or a mount point.
  [[nodiscard]] Result<OpenDirectory> open(std::string_view path) const;

  struct Name {
    std::string text;
    bool may_be_directory;
  };
  [[nodiscard]] Result<std::vector<Name>> names() const;  // Sorted.
  [[nodiscard]] Result<Status> look_at(const std::string& name) const;
  [[nodiscard]] Result<std::string> read(const std::string& name) const;

  // Adds up the regular files at or under an entry. It fails at a mount point.
  [[nodiscard]] Result<Contents> measure(const std::string& name) const;

  // Fails if another process has the lock. The lock lasts as long as this object.
  [[nodiscard]] Result<> lock() const;

  // Makes a directory with the owner, group, mode and ACL of `model`, as far as this user may.
  [[nodiscard]] Result<OpenDirectory> make_like(const OpenDirectory& model, const std::string& name) const;

  // Writes a new file, which whoever may enter this directory may read.
  [[nodiscard]] Result<> write(const std::string& name, std::string_view text) const;

  // Never replaces anything but, on a file system such as NFS, an empty directory that appears at that moment.
  [[nodiscard]] Result<> move(const std::string& name, const OpenDirectory& to, const std::string& new_name) const;

  [[nodiscard]] Result<> remove_file(const std::string& name) const;
  [[nodiscard]] Result<> remove_if_empty(const std::string& name) const;
  [[nodiscard]] Result<> remove_tree(const std::string& name) const;

 private:
  OpenDirectory(Descriptor handle, std::string location, Status status, std::string mount);
  static Result<OpenDirectory> adopt(Descriptor handle, std::string location);

  [[nodiscard]] Result<OpenDirectory> open_child(const std::string& name) const;
  [[nodiscard]] Result<> measure(const std::string& name, const std::string& path, Contents& contents) const;
  [[nodiscard]] int rename_new(const std::string& name, const OpenDirectory& to, const std::string& new_name) const;
  [[nodiscard]] tl::unexpected<Error> failure(std::string_view action, const std::string& name) const;

  template <typename Change>
  [[nodiscard]] bool keeping_time(const Change& change) const;

  Descriptor handle_;
  std::string location_;
  Status status_;
  std::string mount_;
  std::size_t depth_ = 0;
};

}  // namespace ckptdb::prune
