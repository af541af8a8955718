#pragma once

#include <string_view>

#include "decode/dcp/metadata.h"
#include "storage/directory.h"

// The files of one save. Rank 3 writes `__3_0.distcp`, and a coordinator writes `.metadata` when all ranks are done.
// Without collectives, each rank writes its own `__3.metadata`.
namespace ckptdb::dcp {

constexpr std::string_view kMetadataFile = ".metadata";

bool is_data_file(std::string_view name);
bool is_metadata_file(std::string_view name);

// Whether a rank has begun to write here.
bool has_rank_files(const storage::Directory& directory);

// Whether all the metadata that is written last is there.
bool is_finished(const storage::Directory& directory);

// After an error, `metadata` has what could be read. Errors name the file.
Result<> read_all_metadata(storage::Directory& directory, Metadata& metadata);

}  // namespace ckptdb::dcp
