#pragma once

#include <string>

namespace ckptdb::cli {

std::string bash_completion();
std::string zsh_completion();

}  // namespace ckptdb::cli
