#include "formats/sniffer.h"

#include <algorithm>

namespace ckptdb::formats {

Result<Buffer> read_head(const storage::File& file) {
  constexpr std::int64_t kHeadBytes = 4096;
  return file.read(0, std::min(file.size(), kHeadBytes));
}

}  // namespace ckptdb::formats
