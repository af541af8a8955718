#pragma once

#include "formats/value_sink.h"

namespace ckptdb::formats {

// Reads the arrays and numbers that lie inside a msgpack file.
void read_msgpack_values(const storage::File& file, ValueSink& sink);

}  // namespace ckptdb::formats
