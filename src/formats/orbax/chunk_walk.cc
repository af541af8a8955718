#include "formats/orbax/chunk_walk.h"

#include <fmt/core.h>

#include <map>

#include "formats/orbax/array_store.h"
#include "formats/orbax/chunk_batch.h"
#include "formats/orbax/ocdbt_database.h"

namespace ckptdb::orbax {
namespace {

// A zarr v3 array's chunks sort before its metadata, so this is a second pass, after the one that finds the arrays.
class ChunkWalker final : public ocdbt::Visitor {
 public:
  ChunkWalker(storage::Directory& item, zarr::Inventory& arrays, formats::DataCheck& check)
      : item_(item), arrays_(arrays), check_(check) {}

  void walk_database() {
    for (const Error& error : OcdbtDatabase(item_).walk(*this).errors) {
      if (model::is_storage_fault(error.cause)) check_.report(error);
    }
  }

  void walk_directory(const storage::Directory& directory, const std::string& prefix) {
    for (const storage::Entry& file : directory.files()) {
      std::string key = prefix + file.name;
      if (auto codecs = codecs_for(key)) add({std::move(key), std::move(codecs), directory.handle(file), 0, file.size});
    }
    for (const auto& below : directory.subdirectories()) {
      if (!below->has("_METADATA")) walk_directory(*below, fmt::format("{}{}/", prefix, below->name()));
    }
  }

  void hand_over() {
    if (batch_.empty()) return;
    check_.share_out([batch = std::exchange(batch_, {}), &item = item_.location(), &check = check_]() mutable {
      check_batch(std::move(batch), item, check);
    });
    batch_bytes_ = 0;
  }

 private:
  Result<> visit(std::string_view key, const ocdbt::Value& value) override {
    std::shared_ptr<const zarr::Codecs> codecs = value.is_whole() ? codecs_for(key) : nullptr;
    if (!codecs) return {};
    StoredChunk chunk{std::string(key), std::move(codecs), {}, value.offset, value.length};
    if (value.file != nullptr) chunk.file = CKPTDB_TRY(item_.find(value.file->path));
    chunk.inline_bytes = value.inline_bytes;
    add(std::move(chunk));
    return {};
  }

  void add(StoredChunk chunk) {
    constexpr std::size_t kMostChunks = 256;
    batch_bytes_ = saturating_plus(batch_bytes_, chunk.length);
    batch_.push_back(std::move(chunk));
    if (batch_.size() == kMostChunks || batch_bytes_ >= 4 * check_.piece_bytes()) hand_over();
  }

  // Null if the key is not a chunk's, or if we cannot decode it.
  std::shared_ptr<const zarr::Codecs> codecs_for(std::string_view key) {
    for (std::string_view above = key; !above.empty();) {
      above.remove_suffix(1);
      above = above.substr(0, above.rfind('/') + 1);
      const zarr::Array* array = arrays_.find(above);
      if (array != nullptr && array->metadata && array->metadata->has_chunk(key.substr(above.size()))) {
        return codecs_for(*array);
      }
    }
    return nullptr;
  }

  std::shared_ptr<const zarr::Codecs> codecs_for(const zarr::Array& array) {
    const auto [known, is_new] = codecs_.try_emplace(array.metadata.get());
    if (!is_new) return known->second;
    Result<zarr::Codecs> codecs = zarr::codecs_of(*array.metadata);
    if (codecs) return known->second = std::make_shared<const zarr::Codecs>(std::move(*codecs));
    const std::string_view name = array.prefix.substr(0, array.prefix.size() - 1);
    check_.report({codecs.error().cause, fmt::format("{} (in {})", codecs.error().message, name), item_.location()});
    return nullptr;
  }

  storage::Directory& item_;
  zarr::Inventory& arrays_;
  formats::DataCheck& check_;
  std::map<const zarr::Metadata*, std::shared_ptr<const zarr::Codecs>> codecs_;
  std::vector<StoredChunk> batch_;
  std::int64_t batch_bytes_ = 0;
};

}  // namespace

void check_chunks(storage::Directory& item, formats::DataCheck& check) {
  if (const storage::Entry* aggregate = item.file("checkpoint")) formats::read_through(item.handle(*aggregate), check);
  model::Health health;
  ArrayStore store = read_array_store(item, health);
  if (health.met_storage_fault) check.report({Cause::io, "Some of its arrays could not be read", item.location()});
  ChunkWalker walker(item, store.inventory, check);
  if (item.has(kManifestName)) {
    walker.walk_database();
    for (const storage::Directory* array : arrays_beside_database(item)) {
      walker.walk_directory(*array, fmt::format("{}/", array->name()));
    }
  } else if (store.container == Container::directories) {
    walker.walk_directory(item, "");
  }
  walker.hand_over();
}

}  // namespace ckptdb::orbax
