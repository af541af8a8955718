#pragma once

#include "decode/json/json.h"
#include "frameworks/save.h"

// Compares the items that a commit record lists with those that are there.
namespace ckptdb::frameworks {

// `handlers` is the record's `item_handlers`, and `directory` holds the record. Call it before the items are read.
void note_removed_items(json::Value handlers, const storage::Directory& directory, Save& save);

// Call it after the items are read. It reports the removed items, as damage if one of them held the weights.
void report_removed_items(Save& save);

// Whether any item was saved as a PyTree, and so should have been found.
bool lists_pytree(json::Value handlers);

}  // namespace ckptdb::frameworks
