#pragma once

#include <gmock/gmock.h>

#include "support/archive.h"
#include "support/fixtures.h"

namespace ckptdb::test {

// An archive to put the fixtures under exports/ in.
class ExportsArchive : public ArchiveTest {
 protected:
  // `from` is a file or a directory.
  void put_export(std::string_view path, const std::string& from) const {
    const std::string source = fixture("exports/" + from);
    fs::is_directory(source) ? copy_tree(source, at(path)) : write_file(at(path), read_file(source));
  }

  void put_weights(std::string_view path) const { put_export(path, "single/model.safetensors"); }

  void cut(std::string_view path) const { fs::resize_file(at(path), fs::file_size(at(path)) / 2); }

  [[nodiscard]] Lines items() const { return rows("SELECT checkpoint, name FROM items ORDER BY 1, 2"); }
};

}  // namespace ckptdb::test
