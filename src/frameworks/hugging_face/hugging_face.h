#pragma once

#include "frameworks/framework.h"

namespace ckptdb::frameworks {

// What `save_pretrained` writes in Transformers, PEFT and Diffusers, and the snapshots in the Hub's cache.
const Framework& pretrained();

// The steps of the Transformers Trainer, and the states that Accelerate saves.
const Framework& trainer();

// Whether the open directory has a file that `from_pretrained` takes weights from, even one that cannot be read.
bool has_pretrained_file(const storage::Directory& directory);

}  // namespace ckptdb::frameworks
