#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "util/byte_cursor.h"
#include "util/result.h"

// What manifests and nodes have in common: records stored column by column, and a table of data files.
namespace ckptdb::ocdbt {

using Column = std::vector<std::uint64_t>;

// The result always has `count` values, so callers may index it before they check the cursor. They must limit `count`.
Column read_column(ByteCursor& in, std::size_t count);

struct FilePath {
  std::string path;
  std::size_t base_length;  // Nodes reached through this file inherit this much of its path.
};

Result<std::vector<FilePath>> read_file_table(ByteCursor& in);

// Where a node is.
struct NodeReference {
  std::uint64_t file;  // An index into the table of the manifest or node that holds the reference.
  std::uint64_t offset;
  std::uint64_t length;
  std::uint64_t key_count;
};

// Reads the six columns that describe `count` nodes.
std::vector<NodeReference> read_node_references(ByteCursor& in, std::size_t count);

tl::unexpected<Error> malformed(std::string_view what);

}  // namespace ckptdb::ocdbt
