#pragma once

#include <string_view>

#include "decode/dcp/metadata.h"
#include "formats/value_sink.h"
#include "storage/directory.h"

// Reads the files of a distributed checkpoint. A piece is a chunk of a tensor, or a plain value, in a `.distcp` file.
namespace ckptdb::dcp {

// Rank 3 writes `__3_0.distcp`, and a coordinator writes `.metadata` when all ranks are done. Without collectives, each
// rank writes its own `__3.metadata`.
constexpr std::string_view kMetadataFile = ".metadata";
inline constexpr Names kRankFiles = "__*.distcp __*.metadata";

// Whether the save has its metadata, which is written last: `.metadata`, or a file for each rank.
bool is_finished(const storage::Directory& directory);

// Errors name the file.
Result<> read_all_metadata(storage::Directory& directory, MetadataReader& metadata);

// Checks the CRCs of each piece. What the metadata and the listing already show is not reported again.
void check_pieces(storage::Directory& directory, formats::DataCheck& check);

void read_piece_values(storage::Directory& directory, formats::ValueSink& sink);

}  // namespace ckptdb::dcp
