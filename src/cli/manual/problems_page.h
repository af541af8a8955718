#pragma once

#include <string>

namespace ckptdb::cli {

// The text of docs/problems.md, made from the table of problem codes.
std::string problems_page();

}  // namespace ckptdb::cli
