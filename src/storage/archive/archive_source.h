#pragma once

#include <memory>

#include "model/options.h"
#include "storage/source.h"

namespace ckptdb::archive {

// Lets locations lead into tars and zips, as in `/old/run.tar/run/checkpoint-20`. An archive stays a file to stat() and
// in its directory's listing, since some format may claim it. Unlike other files, it can be listed.
// A compressed tar that is larger than `--unpack` is not read, and whatever leads into it fails with Cause::limit.
std::unique_ptr<storage::Source> with_archives(std::shared_ptr<storage::Source> source,
                                               const model::RootOptions& options = {});

}  // namespace ckptdb::archive
