#pragma once

#include <functional>
#include <string_view>

#include "util/result.h"

// The sorted table of LevelDB, in which TensorFlow keeps a bundle's index.
namespace ckptdb::tensorflow {

// The last bytes of a table.
constexpr std::string_view kTableMagic = "\x57\xfb\x80\x8b\x24\x75\x47\xdb";

// The key lasts only for the call. The value points into the table.
using VisitRow = std::function<Result<>(std::string_view key, std::string_view value)>;

// Visits the rows in the order of their keys, and verifies the checksum of each block.
Result<> for_each_row(std::string_view table, const VisitRow& visit);

}  // namespace ckptdb::tensorflow
