#pragma once

#include <string_view>

#include "decode/json/json.h"
#include "storage/directory.h"

// What shows that a CheckpointManager wrote a directory, or deleted it.
namespace ckptdb::frameworks {

// Orbax puts this, and sometimes a number, after the name of a step or an item until it is saved.
constexpr std::string_view kOrbaxTemporarySuffix = ".orbax-checkpoint-tmp";

// `handlers` is the `item_handlers` of the directory's commit record.
bool is_managers_step(const storage::Directory& directory, json::Value handlers);

// A manager calls an unnamed item `default`, and writes `metrics/metrics`. Old steps have no other sign of it.
bool has_managers_item(const storage::Directory& directory);

// `100-20260711-173000-123456`: a step that was moved to the trash in a bucket.
bool has_time_of_deletion(std::string_view name);

// The user names the trash directory, and no file marks it, so only the usual names are known.
bool is_in_trash(std::string_view location);

}  // namespace ckptdb::frameworks
