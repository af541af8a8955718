#include "formats/orbax/orbax.h"

#include "decode/msgpack/pytree.h"
#include "formats/orbax/chunk_walk.h"
#include "formats/orbax/item_reader.h"
#include "formats/orbax/ocdbt_database.h"
#include "util/lfs.h"
#include "util/text.h"

namespace ckptdb::orbax {
namespace {

// TensorFlow writes a text file of the same name.
bool is_aggregate(std::string_view head) { return is_lfs_pointer(head) || msgpack::starts_like_pytree(head); }

// Arrays with no list of leaves. Other tools' zarr data comes in groups, or in directories named `*.zarr`.
bool holds_bare_arrays(const storage::Directory& directory) {
  if (directory.has(".zgroup") || directory.has("zarr.json") || directory.name().ends_with(".zarr")) return false;
  int looks_left = directory.has("_sharding") || directory.has("_strings.json") ? 8 : 1;
  for (const auto& below : directory.subdirectories()) {
    if (is_side_directory(below->name()) || below->name().ends_with(".zarr")) continue;
    if (below->open() && is_array_directory(*below) && !below->has("_METADATA")) return true;
    if (--looks_left == 0) break;
  }
  return false;
}

class OrbaxFormat final : public formats::Format {
 public:
  explicit OrbaxFormat(const std::vector<model::RoleRule>& rules) : shared_{.rules = rules} {}

  Result<bool> is_item(storage::Directory& directory, bool is_below_item, formats::Sniffer& sniffer) const override {
    if ((directory.has("_METADATA") && directory.subdirectory("_METADATA") == nullptr) || has_ocdbt(directory)) {
      return true;
    }
    if (const storage::Entry* aggregate = directory.file("checkpoint")) {
      if (CKPTDB_TRY(sniffer.sniff(directory.handle(*aggregate), is_aggregate))) return true;
    }
    return !is_below_item && holds_bare_arrays(directory);
  }

  [[nodiscard]] bool is_item_data(const storage::Directory& directory) const override {
    const std::string_view name = directory.name();
    return name.starts_with(kProcessPrefix) || is_side_directory(name) ||
           (!directory.has("_METADATA") && (name == "d" || is_array_directory(directory)));
  }

  [[nodiscard]] bool is_item_file(std::string_view name, std::string_view head) const override {
    return name == "_METADATA" || starts_like_tree_metadata(head);
  }

  formats::Reading read(const formats::ItemPlace& place, std::optional<model::Role> role) override {
    return read_item(place, role, shared_);
  }

  void check_data(const formats::ItemPlace& place, formats::DataCheck& check) const override {
    if (place.directory != nullptr) check_chunks(*place.directory, check);
  }

 private:
  Shared shared_;
};

}  // namespace

std::unique_ptr<formats::Format> make_format(const std::vector<model::RoleRule>& rules) {
  return std::make_unique<OrbaxFormat>(rules);
}

}  // namespace ckptdb::orbax
