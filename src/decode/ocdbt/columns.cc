#include "decode/ocdbt/columns.h"

#include <algorithm>
#include <span>

#include "util/limits.h"

namespace ckptdb::ocdbt {

tl::unexpected<Error> malformed(std::string_view what) {
  return fail(Cause::corrupt, "The OCDBT index is malformed: " + std::string(what));
}

Column read_column(ByteCursor& in, std::size_t count) {
  Column column(count);
  ByteCursor local = in;  // Stays in registers.
  for (std::span<std::uint64_t> rest = column; !rest.empty();) {
    // Most columns hold only numbers of one byte.
    constexpr std::size_t kRun = 8;
    if (const std::string_view run = rest.size() >= kRun ? local.small_varints() : ""; !run.empty()) {
      for (std::size_t i = 0; i < kRun; ++i) rest[i] = static_cast<std::uint8_t>(run[i]);
      rest = rest.subspan(kRun);
      continue;
    }
    const std::span<std::uint64_t> next = rest.first(std::min(kRun, rest.size()));
    for (std::uint64_t& number : next) number = local.varint();
    rest = rest.subspan(next.size());
  }
  in = local;
  return column;
}

Result<std::vector<FilePath>> read_file_table(ByteCursor& in) {
  constexpr std::uint64_t kMaxPathBytes = 65535;
  constexpr std::uint64_t kMaxFiles = 1U << 20U;
  const std::uint64_t count = in.varint();
  if (count > in.remaining() || count > kMaxFiles) return malformed("it counts more data files than it holds");
  std::vector<FilePath> files;
  if (count == 0) return files;

  const Column shared = read_column(in, count - 1);
  const Column suffix_length = read_column(in, count);
  const Column base_length = read_column(in, count);
  std::string path;
  std::size_t total_bytes = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const std::uint64_t kept = i == 0 ? 0 : shared[i - 1];
    if (kept > path.size()) return malformed("a path shares more than the path before it has");
    path.resize(kept);
    path += in.bytes(suffix_length[i]);
    if (in.failed() || path.size() > kMaxPathBytes || base_length[i] > path.size()) return malformed("a bad path");
    total_bytes += path.size();
    if (total_bytes > limits::kDataFilePathBytes) return fail(Cause::limit, "The OCDBT index names too many files");
    files.push_back({path, base_length[i]});
  }
  return files;
}

std::vector<NodeReference> read_node_references(ByteCursor& in, std::size_t count) {
  std::vector<NodeReference> references(count);
  for (const auto field :
       {&NodeReference::file, &NodeReference::offset, &NodeReference::length, &NodeReference::key_count}) {
    for (NodeReference& reference : references) reference.*field = in.varint();
  }
  read_column(in, 2 * count);  // The bytes of nodes and of values below each.
  return references;
}

}  // namespace ckptdb::ocdbt
