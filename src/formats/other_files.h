#pragma once

#include <string_view>

namespace ckptdb::formats {

// Whether a name is that of data, text, code or a side file. A format whose files may have any name passes over these.
bool is_for_other_things(std::string_view name);

}  // namespace ckptdb::formats
