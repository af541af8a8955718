#pragma once

#include "formats/data_check.h"

namespace ckptdb::formats {

// Unpacks every member of a zip and checks its CRC. A zip whose directory does not parse is left to Format::read().
void check_zip(const storage::File& file, DataCheck& check);

}  // namespace ckptdb::formats
