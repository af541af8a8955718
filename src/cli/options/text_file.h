#pragma once

#include <string>

namespace ckptdb::cli {

// Reads a text file, or standard input for `-`, and drops a leading byte order mark. Throws Fatal.
std::string read_text_file(const std::string& file);

}  // namespace ckptdb::cli
