#pragma once

#include <string>
#include <vector>

namespace ckptdb::test {

using Lines = std::vector<std::string>;

// One line a row, with `|` between the columns and `NULL` spelled out.
Lines rows_of(const std::string& index_file, const std::string& sql);

// All that the views say of the present, sorted: no ids, history or times of scans.
Lines present_state(const std::string& index_file);

}  // namespace ckptdb::test
