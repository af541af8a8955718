#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace ckptdb::test {

namespace fs = std::filesystem;

// A fresh directory, removed with all that it holds.
class TempDir {
 public:
  TempDir();
  ~TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;

  [[nodiscard]] const std::string& path() const { return path_; }
  std::string operator/(std::string_view name) const { return path_ + "/" + std::string(name); }

 private:
  std::string path_;
};

std::string read_file(const fs::path& path);

// Makes the directories above it too.
void write_file(const fs::path& path, std::string_view content);
void copy_tree(const fs::path& from, const fs::path& to);

}  // namespace ckptdb::test
