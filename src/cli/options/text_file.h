#pragma once

#include <string>

namespace ckptdb::cli {

// A file that the user wrote, or standard input for `-`, without its BOM. Throws Fatal.
std::string read_text_file(const std::string& file);

}  // namespace ckptdb::cli
