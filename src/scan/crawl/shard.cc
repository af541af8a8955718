#include "scan/crawl/shard.h"

#include <fmt/format.h>

#include <algorithm>

#include "storage/archive/archive.h"
#include "util/hash.h"
#include "util/location.h"
#include "util/result.h"
#include "util/text.h"

namespace ckptdb::scan {

Shard Shard::parse(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, '/');
  const std::int64_t index = parts.size() == 2 ? parse_digits(parts[0]).value_or(-1) : -1;
  const std::int64_t count = parts.size() == 2 ? parse_digits(parts[1]).value_or(0) : 0;
  if (index < 0 || index >= count || count > kMostShards) {
    throw Fatal(fmt::format("--shard '{}': expected I/N, like 0/8, with I from 0 to N-1 and N from 1 to {}", text,
                            kMostShards));
  }
  return {static_cast<unsigned>(index), static_cast<unsigned>(count)};
}

// Changing this function moves checkpoints between shards, whose next scans would then not be incremental.
bool Shard::owns(std::string_view relative) const {
  // An archive goes with its directory, since the directory's totals depend on what the archive holds.
  for (const std::string_view name : split(relative, '/')) {
    if (!archive::is_named_like_archive(name)) continue;
    return owns(name.data() == relative.data() ? "." : relative.substr(0, name.data() - relative.data() - 1));
  }
  std::size_t end = 0;
  for (unsigned level = 0; level < depth && end != std::string_view::npos; ++level) end = relative.find('/', end + 1);
  return hash_of(relative.substr(0, end)).low % count == index;
}

std::size_t depth_under(std::string_view location, std::string_view root) {
  const std::string_view path = relative_to(location, root);
  return path == "." ? 0 : 1 + std::count(path.begin(), path.end(), '/');
}

}  // namespace ckptdb::scan
