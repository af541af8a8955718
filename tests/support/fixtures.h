#pragma once

#include <string>
#include <string_view>

namespace ckptdb::test {

// A path in the unpacked fixtures, such as `cases/tiny` or `lab`. They are shared: copy one before you change it.
inline std::string fixture(std::string_view path) { return CKPTDB_BUILD_DIR "/fixtures/" + std::string(path); }

}  // namespace ckptdb::test
