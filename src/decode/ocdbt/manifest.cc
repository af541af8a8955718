#include "decode/ocdbt/manifest.h"

#include "decode/ocdbt/envelope.h"
#include "util/limits.h"

namespace ckptdb::ocdbt {
namespace {

constexpr std::uint64_t kMaxVersions = 1U << 20U;

// Returns the manifest's kind.
Result<std::uint64_t> read_config(ByteCursor& in) {
  in.bytes(16);  // UUID
  const std::uint64_t kind = in.varint();
  read_column(in, 2);  // The writer's limits for values and nodes.
  in.byte();           // Arity of the version tree.
  const std::uint64_t compression = in.varint();
  if (compression == 1) in.bytes(4);  // Level.
  if (in.failed()) return malformed("its settings are cut short");
  if (kind > 1 || compression > 1) return fail(Cause::unsupported, "The OCDBT manifest is of an unknown kind");
  return kind;
}

Result<> skip_older_history(ByteCursor& in) {
  const std::uint64_t count = in.varint();
  if (count > in.remaining() || count > kMaxVersions) return malformed("it counts more versions than it holds");
  read_column(in, 5 * count);
  in.bytes(9 * count);
  return {};
}

}  // namespace

Result<Manifest> decode_manifest(std::string_view bytes) {
  const Buffer body = CKPTDB_TRY(open_envelope(bytes, kManifestMagic, limits::kManifestBytes));
  ByteCursor in(body.view());
  if (CKPTDB_TRY(read_config(in)) == 1) {
    if (in.remaining() > 0) return malformed("bytes are left over");
    return Manifest{.is_numbered = true};
  }

  std::vector<FilePath> files = CKPTDB_TRY(read_file_table(in));
  const std::uint64_t count = in.varint();
  if (count == 0 || count > in.remaining() || count > kMaxVersions) return malformed("a bad count of versions");
  const std::uint64_t generation = read_column(in, count).back();
  const std::string_view heights = in.bytes(count);
  const NodeReference node = read_node_references(in, count).back();
  in.bytes(8 * count);  // Commit times.
  CKPTDB_TRY(skip_older_history(in));
  if (in.failed() || in.remaining() > 0) return malformed("its length does not fit its content");

  if (node.offset == UINT64_MAX && node.length == UINT64_MAX) return Manifest{.generation = generation};
  if (node.file >= files.size()) return malformed("its root is in no file");
  return Manifest{.generation = generation,
                  .root = Root{std::move(files[node.file]), node, static_cast<std::uint8_t>(heights.back())}};
}

}  // namespace ckptdb::ocdbt
