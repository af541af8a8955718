#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "checkpoint/facts.h"

// Decides which tars and zips are searched like directories.
namespace ckptdb::checkpoint {

// The top of an archive, listed. It is null if the file is no archive, or is a container that some format would claim,
// as a zip of `torch.save` is. The error is Cause::limit if the archive was not read.
Result<std::unique_ptr<storage::Directory>> open_archive(const storage::RootContext& context, const storage::File& file,
                                                         std::size_t depth = 0);

// All that decides an archive's rows, apart from the archive itself.
std::string how_archives_are_read(const storage::RootContext& context);

// Whether a name such as `train-0003.tar` or `images.zip` says that an archive holds a data set.
bool names_a_data_set(std::string_view name);

struct FoundArchive {
  const storage::Entry& file;
  std::optional<Error> error;  // Why it was not read. The cause is Cause::limit, unless storage failed.
  bool has_turn;               // It is a compressed tar that has just been read, so it is cheapest to crawl it now.
};

// Tells `on_found` of each archive among a directory's unclaimed files that holds checkpoints, or may hold some. After
// a few archives that hold none, those with like names are not opened.
void find_archives(DirectoryFacts& directory, formats::Sniffer& sniffer,
                   const std::function<void(const FoundArchive&)>& on_found);

// Where a file or directory lies in a compressed tar.
struct StreamPosition {
  std::string archive;
  std::int64_t offset;
};

// Gives nothing for any other location. It asks storage only if a name in the location is an archive's.
std::optional<StreamPosition> stream_position_of(storage::Source& source, const std::string& location);

}  // namespace ckptdb::checkpoint
