#include "formats/orbax/ocdbt_database.h"

#include <fmt/format.h>

#include "util/limits.h"
#include "util/location.h"

namespace ckptdb::orbax {
namespace {

bool is_numbered_manifest(std::string_view name) {
  constexpr std::string_view kPrefix = "manifest.";
  return name.starts_with(kPrefix) && name.size() == kPrefix.size() + 16 &&
         name.find_first_not_of("0123456789abcdef", kPrefix.size()) == std::string_view::npos;
}

}  // namespace

Result<ocdbt::Manifest> OcdbtDatabase::read_manifest(std::string_view name) {
  const storage::File file = CKPTDB_TRY(directory_.find(name));
  const Buffer bytes = CKPTDB_TRY(file.read_all(limits::kManifestBytes));
  return in_file(ocdbt::decode_manifest(bytes.view()), file.location());
}

Result<std::optional<ocdbt::Root>> OcdbtDatabase::find_root() {
  ocdbt::Manifest manifest = CKPTDB_TRY(read_manifest(kManifestName));
  if (!manifest.is_numbered) return manifest.root;

  std::string newest;
  for (const storage::Entry& file : directory_.files()) {
    if (is_numbered_manifest(file.name)) newest = file.name;
  }
  if (newest.empty()) return std::nullopt;
  manifest = CKPTDB_TRY(read_manifest(newest));
  if (manifest.is_numbered || newest != fmt::format("manifest.{:016x}", manifest.generation)) {
    return fail(Cause::corrupt, "The OCDBT manifest is not the version that its name says", location_of(newest));
  }
  return manifest.root;
}

ocdbt::Walk OcdbtDatabase::walk(ocdbt::Visitor& visitor) {
  const Result<std::optional<ocdbt::Root>> found = find_root();
  if (!found) return {.errors = {found.error()}};
  const std::optional<ocdbt::Root>& root = *found;
  return root ? ocdbt::walk(*root, *this, visitor) : ocdbt::Walk();
}

Result<std::int64_t> OcdbtDatabase::size_of(const std::string& path) {
  return CKPTDB_TRY(directory_.find(path)).size();
}

Result<Buffer> OcdbtDatabase::read(const std::string& path, std::int64_t offset, std::int64_t length) {
  return CKPTDB_TRY(directory_.find(path)).read(offset, length);
}

std::string OcdbtDatabase::location_of(const std::string& path) const {
  return path.empty() ? directory_.location() : child_of(directory_.location(), path);
}

}  // namespace ckptdb::orbax
