#pragma once

#include "formats/value_sink.h"
#include "storage/directory.h"

// One walk finds every chunk of an item's arrays and has it decoded. A check discards the elements.
namespace ckptdb::orbax {

void check_chunks(storage::Directory& item, formats::DataCheck& check);
void read_chunks(storage::Directory& item, formats::ValueSink& sink);

}  // namespace ckptdb::orbax
