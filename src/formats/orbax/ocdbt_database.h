#pragma once

#include <optional>

#include "decode/ocdbt/walk.h"
#include "storage/directory.h"

namespace ckptdb::orbax {

constexpr std::string_view kManifestName = "manifest.ocdbt";
constexpr std::string_view kProcessPrefix = "ocdbt.process_";

// The OCDBT database in a directory that has a manifest.
class OcdbtDatabase final : public ocdbt::Files {
 public:
  explicit OcdbtDatabase(storage::Directory& directory) : directory_(directory) {}

  // Reads the manifest, and visits the keys of its newest version.
  ocdbt::Walk walk(ocdbt::Visitor& visitor);

  Result<std::int64_t> size_of(const std::string& path) override;
  Result<Buffer> read(const std::string& path, std::int64_t offset, std::int64_t length) override;
  [[nodiscard]] std::string location_of(const std::string& path) const override;

 private:
  Result<ocdbt::Manifest> read_manifest(std::string_view name);
  Result<std::optional<ocdbt::Root>> find_root();

  storage::Directory& directory_;
};

}  // namespace ckptdb::orbax
