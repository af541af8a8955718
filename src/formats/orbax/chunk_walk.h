#pragma once

#include "formats/data_check.h"
#include "storage/directory.h"

namespace ckptdb::orbax {

// Finds every chunk of an item's arrays, and has them decoded.
void check_chunks(storage::Directory& item, formats::DataCheck& check);

}  // namespace ckptdb::orbax
