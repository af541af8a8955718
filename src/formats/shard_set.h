#pragma once

#include <string_view>
#include <vector>

#include "formats/tensor_file.h"

// An item in several files: `model-00001-of-00003.safetensors` and so on, and often `model.safetensors.index.json`,
// which says which shard holds each tensor. The item's location is the index, or else its first shard.
namespace ckptdb::formats {

// Whether a name is that of a numbered shard or an index. `extension` is the shards', with its dot.
bool is_in_shard_set(std::string_view name, std::string_view extension);

// Call it before the directory's single files are claimed.
void claim_shard_sets(Claimer& claimer, std::string_view extension);

// The shard of this name, or why it is not there.
Result<storage::File> find_shard(const ItemPlace& place, std::string_view name);

bool is_shard_index(const ItemPlace& place);
Result<Buffer> read_index_text(const storage::File& file);

// The leaves of a single file, or of all shards. A shard or a listed tensor that is missing is damage. `read_leaves` is
// called on several threads. A caller that has read the index already passes its text.
FileLeaves read_file_or_shards(const ItemPlace& place, const ReadLeaves& read_leaves,
                               const Result<Buffer>* index_text = nullptr);

// The item's files that hold tensors. If the index cannot be read, these are all the claimed shards.
std::vector<storage::File> data_files(const ItemPlace& place);

}  // namespace ckptdb::formats
