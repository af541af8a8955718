#pragma once

#include <optional>

#include "checkpoint/archives.h"
#include "scan/crawl/crawler.h"

// The row that stands for an archive. It is the folder of the archive's top, and also has the bytes that belong to no
// member, the archive's own problem, and the fingerprint that lets a later scan leave the archive closed.
namespace ckptdb::scan {

model::Fingerprint fingerprint_of_archive(const storage::RootContext& context, const storage::Entry& file);

// If the index has the archive as it is, marks all its rows as seen and returns true.
bool keep_unchanged_archive(const Crawl& job, const storage::File& file);

// Completes the row of an archive that has been crawled. `top` has the files directly in it, if they are no checkpoint.
Result<model::Folder> row_of_archive(const Crawl& job, const storage::File& file, model::Folder top);

// The row of an archive that was not read, with all its bytes.
model::Folder row_of_unread_archive(const storage::File& file, const Error& why);

}  // namespace ckptdb::scan
