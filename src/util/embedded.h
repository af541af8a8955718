#pragma once

#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

namespace ckptdb {

// A file compiled into the program by ckptdb_embed() in cmake/Modules.cmake.
struct EmbeddedFile {
  std::string_view name;
  std::string_view content;
};

inline std::string_view embedded(std::span<const EmbeddedFile> files, std::string_view name) {
  for (const EmbeddedFile& file : files) {
    if (file.name == name) return file.content;
  }
  throw std::logic_error("not embedded: " + std::string(name));
}

}  // namespace ckptdb
