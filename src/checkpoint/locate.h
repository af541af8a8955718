#pragma once

#include <string>

#include "checkpoint/steady_read.h"

// These find the checkpoint at a location that the user names, rather than one that a crawl comes upon.
namespace ckptdb::checkpoint {

// The checkpoint that `location` lies inside. If there is none, or that cannot be told, it is `location` itself.
std::string enclosing_checkpoint(storage::Source& source, const std::string& location, const Layout& layout);

// The checkpoint that starts exactly at `location`. The error is Cause::unsupported if something else is there.
Result<Place> open_place(const storage::RootContext& context, const std::string& location, const Layout& layout);

// Reads the checkpoint at or around `location`, with no index. Symlinks are followed if `options` say so.
Result<model::Checkpoint> read_at(storage::Source& source, const std::string& location,
                                  const model::RootOptions& options);

}  // namespace ckptdb::checkpoint
