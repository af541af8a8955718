#pragma once

#include "formats/value_sink.h"
#include "storage/directory.h"

// Reads the pieces inside a save's data files.
namespace ckptdb::dcp {

// Checks the CRCs of each piece. What the metadata and the listing already show is not reported again.
void check_pieces(storage::Directory& directory, formats::DataCheck& check);

void read_piece_values(storage::Directory& directory, formats::ValueSink& sink);

}  // namespace ckptdb::dcp
