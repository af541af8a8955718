#include "formats/orbax/orbax.h"

#include <algorithm>
#include <array>

#include "decode/msgpack/pytree.h"
#include "formats/orbax/array_store.h"
#include "formats/orbax/bare_tree.h"
#include "formats/orbax/chunk_walk.h"
#include "formats/orbax/item_reader.h"
#include "model/frameworks.h"
#include "util/lfs.h"
#include "util/location.h"
#include "util/text.h"

namespace ckptdb::orbax {
namespace {

// Orbax's msgpack file is called `checkpoint`, but so is a text file that TensorFlow writes.
Result<bool> is_aggregate(const storage::File& file) {
  const Buffer head = CKPTDB_TRY(formats::read_head(file));
  return is_lfs_pointer(head.view()) || msgpack::starts_like_pytree(head.view());
}

// People copy a `_METADATA` into a directory of other things, to look at it.
bool has_only_stray_metadata(const storage::Directory& directory) {
  const auto is_array = [](const auto& below) {
    return contains(below->name(), ".") && below->open() && below->has(".zarray");
  };
  return directory.files().size() + directory.subdirectories().size() > 1 &&
         !directory.first_of("manifest.ocdbt _sharding _strings.json checkpoint ocdbt.process_*/") &&
         std::ranges::none_of(directory.subdirectories(), is_array);
}

class OrbaxFormat final : public formats::DirectoryFormat {
 public:
  [[nodiscard]] std::string_view id() const override { return "orbax"; }
  [[nodiscard]] std::uint32_t version() const override { return 1; }

  Result<Fit> fit(storage::Directory& directory, bool is_below_item, formats::Sniffer& sniffer) const override {
    if (directory.has("_METADATA") && directory.subdirectory("_METADATA") == nullptr) {
      return has_only_stray_metadata(directory) ? Fit::stray_file : Fit::item;
    }
    if (has_ocdbt(directory)) return directory.name().ends_with(model::kDataStoreEnding) ? Fit::none : Fit::item;
    if (const storage::Entry* aggregate = directory.file("checkpoint")) {
      if (CKPTDB_TRY(sniffer.sniff(question(), directory.handle(*aggregate), is_aggregate))) return Fit::item;
    }
    return !is_below_item && is_evidently_bare_tree(directory) ? Fit::item : Fit::none;
  }

  [[nodiscard]] bool holds_bare_tree(storage::Directory& directory) const override {
    return could_be_bare_tree(directory);
  }

  [[nodiscard]] bool is_item_data(const storage::Directory& directory) const override {
    const std::string_view name = directory.name();
    return name.starts_with(kProcessPrefix) || is_side_directory(name) ||
           (!directory.has("_METADATA") && (name == "d" || is_array_directory(directory)));
  }

  [[nodiscard]] bool is_own_file(std::string_view name) const override {
    constexpr Names kOwnFiles = "_METADATA checkpoint .zarray zarr.json _strings.json manifest.ocdbt _sharding";
    return kOwnFiles.has(name);
  }

  [[nodiscard]] Result<bool> is_item_file(const storage::File& file) const override {
    const Buffer head = CKPTDB_TRY(formats::read_head(file));
    return name_of(file.location()) == "_METADATA" || starts_like_tree_metadata(head.view());
  }

  formats::Reading read(const formats::ItemPlace& place, const model::ItemHints& hints) override {
    return read_item(place, hints, shared_);
  }

  void check_data(const formats::ItemPlace& place, formats::DataCheck& check) const override {
    if (place.directory != nullptr) check_chunks(*place.directory, check);
  }

  void read_values(const formats::ItemPlace& place, formats::ValueSink& sink) const override {
    if (place.directory != nullptr) read_chunks(*place.directory, sink);
  }

 private:
  Shared shared_;
};

}  // namespace

std::unique_ptr<formats::Format> make_format() { return std::make_unique<OrbaxFormat>(); }

}  // namespace ckptdb::orbax
