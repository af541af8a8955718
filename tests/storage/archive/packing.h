#pragma once

#include <archive.h>
#include <archive_entry.h>

#include <map>
#include <string>

namespace ckptdb::test {

// A name that ends in a slash is a directory.
using Members = std::map<std::string, std::string>;

// Packs with libarchive's own writers. `kind` is `tar`, `tgz` or `zip`.
inline std::string packed(const Members& members, std::string_view kind) {
  std::string bytes;
  ::archive* writer = archive_write_new();
  kind == "zip" ? archive_write_set_format_zip(writer) : archive_write_set_format_gnutar(writer);
  if (kind == "tgz") archive_write_add_filter_gzip(writer);
  archive_write_set_options(writer, kind == "tar" ? "" : "compression-level=1");
  archive_write_set_bytes_in_last_block(writer, 1);
  const auto append = [](::archive*, void* out, const void* piece, std::size_t length) {
    static_cast<std::string*>(out)->append(static_cast<const char*>(piece), length);
    return static_cast<la_ssize_t>(length);
  };
  archive_write_open(writer, &bytes, nullptr, append, nullptr);
  for (const auto& [name, content] : members) {
    archive_entry* entry = archive_entry_new();
    archive_entry_set_pathname(entry, name.c_str());
    archive_entry_set_mode(entry, (name.ends_with('/') ? AE_IFDIR : AE_IFREG) | 0755U);
    archive_entry_set_size(entry, std::ssize(content));
    archive_entry_set_mtime(entry, 1'600'000'000, 0);
    archive_write_header(writer, entry);
    archive_write_data(writer, content.data(), content.size());
    archive_entry_free(entry);
  }
  archive_write_free(writer);
  return bytes;
}

}  // namespace ckptdb::test
