#pragma once

#include "formats/format.h"

// Hashes that identify an item's files. Indexes store them, so what goes into them must never change.
namespace ckptdb::checkpoint {

// A hash of the names, sizes and modification times of an item's files, and in a bucket of their versions. Unlike a
// fingerprint, a stamp changes only when the files are written.
std::int64_t stamp_of(const formats::ItemPlace& place);

// Covers only the files that `format` reads, and leaves out the item's own name. A rename or a README has no effect.
model::DataFiles data_files_of(const formats::ItemPlace& place, const formats::Format& format);

// The length of all the item's files.
std::int64_t file_bytes_of(const formats::ItemPlace& place);

}  // namespace ckptdb::checkpoint
