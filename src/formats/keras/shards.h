#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "formats/keras/variables.h"

// Keras's sharded weights: `NAME.weights.json`, and `NAME_00000.weights.h5` and so on. The item's location is the
// index, or without one the first shard.
namespace ckptdb::keras {

bool is_weights_index(std::string_view name);

// `ckpt_00005.weights.h5` may as well be the whole model after five epochs.
bool is_named_like_shard(std::string_view name);

// Call it before the directory's single files are claimed.
void claim_sharded_weights(formats::Claimer& claimer);

// The shards that the index names. It fails if one is absent, since Keras may then load wrong weights in silence.
Result<std::vector<storage::File>> shards_of(const formats::ItemPlace& place);

// Checks that the shards hold all that the index lists. `opened` are the result of shards_of(), in that order.
Result<> check_against_index(const storage::File& index, std::span<const WeightsFile> opened,
                             std::span<const Variable> variables);

}  // namespace ckptdb::keras
