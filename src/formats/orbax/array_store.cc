#include "formats/orbax/array_store.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "decode/zarr/chunk_reader.h"
#include "model/words.h"
#include "util/human.h"
#include "util/lfs.h"
#include "util/limits.h"
#include "util/location.h"
#include "util/spread.h"
#include "util/text.h"

namespace ckptdb::orbax {
namespace {

bool is_numbered_manifest(std::string_view name) {
  constexpr std::string_view kPrefix = "manifest.";
  return name.starts_with(kPrefix) && name.size() == kPrefix.size() + 16 &&
         name.find_first_not_of("0123456789abcdef", kPrefix.size()) == std::string_view::npos;
}

// One cause can hit thousands of files. A few examples say as much.
constexpr std::size_t kMostErrors = 10;

void collect_array_directories(storage::Directory& directory, std::vector<const storage::Directory*>& arrays) {
  if (!directory.open()) return;
  // A zarr v3 group has a `zarr.json` too, so a directory counts as an array only if no array lies below it.
  const std::size_t count = arrays.size();
  for (const auto& below : directory.subdirectories()) collect_array_directories(*below, arrays);
  if (arrays.size() == count && is_array_directory(directory)) arrays.push_back(&directory);
}

// A shard's index and a codec's frame make a chunk longer than its one element.
constexpr std::int64_t kLongestScalarChunk = 96;

std::vector<std::string_view> keys_in(std::string_view array_name) {
  return split(array_name, contains(array_name, "/") ? '/' : '.');
}

// Fills the inventory from an OCDBT database or from plain directories.
class StoreReader final : public ocdbt::Visitor {
 public:
  explicit StoreReader(model::Health& health) : health_(health) {}

  void read_only_some_arrays(storage::Directory& item, std::size_t most) {
    std::vector<const storage::Directory*> arrays;
    collect_array_directories(item, arrays);
    skipped_arrays_.insert(arrays.begin(), arrays.end());
    for (const std::size_t i : spread_positions(arrays.size(), most)) skipped_arrays_.erase(arrays[i]);
  }

  void read_database(storage::Directory& directory) {
    OcdbtDatabase database(directory);
    database_ = &database;
    window_file_ = nullptr;
    const ocdbt::Walk walk = database.walk(*this);
    for (const Error& error : walk.errors) lose_keys(error);
    for (const auto& [path, file] : walk.data_files) {
      const Result<storage::File> found = directory.find(path);
      const Result<> whole = found ? found->require_bytes(file.bytes_needed) : fail(found.error());
      if (whole) continue;
      report(mention_arrays(whole.error(), file));
      store_.explained_bad_chunks = true;
    }
    database_ = nullptr;
  }

  void read_counter(const storage::File& chunk, const std::string& key) {
    const Result<Buffer> bytes = chunk.read_all(kLongestScalarChunk);
    if (bytes) store_.counter_chunks.emplace_back(key, bytes->view());
    if (!bytes && model::is_storage_fault(bytes.error().cause)) report(bytes.error());
  }

  void lose_skipped_keys(storage::Directory& directory) {
    for (const storage::Skipped& skipped : directory.skipped()) {
      if (directory.subdirectory(skipped.entry.name) != nullptr) continue;
      const Error why = directory.find(skipped.entry.name).error();
      if (why.cause == Cause::skipped && skipped.why != storage::Skipped::Why::excluded) lose_keys(why);
    }
  }

  void read_directories(storage::Directory& directory, const std::string& prefix) {
    if (const Result<>& opened = directory.open(); !opened) return lose_keys(opened.error());
    if (skipped_arrays_.contains(&directory)) return;
    if (!prefix.empty()) lose_skipped_keys(directory);
    bool looked_for_pointer = prefix.empty();
    for (const storage::Entry& file : directory.files()) {
      const std::string key = prefix + file.name;
      if (const auto version = zarr::metadata_version(key)) {
        const storage::File handle = directory.handle(file);
        const Result<Buffer> text = handle.read_all(limits::kArrayMetadataBytes);
        add_array(key, *version, text ? Result<std::string_view>(text->view()) : fail(text.error()), handle.location());
        continue;
      }
      if (file.size <= kLongestScalarChunk && is_counters_chunk(key)) read_counter(directory.handle(file), key);
      if (has_lfs_pointer_size(file.size) && !std::exchange(looked_for_pointer, true)) {
        if (const Result<> real = directory.handle(file).require_bytes(0); !real) report(real.error());
      }
      if (const Result<> added = store_.inventory.add_value(key, file.size, true); !added) {
        return lose_keys(in_file(added, directory.location()).error());
      }
    }
    for (const auto& below : directory.subdirectories()) {
      // A directory with its own `_METADATA` is another item.
      if ((prefix.empty() && is_side_directory(below->name())) || below->has("_METADATA")) continue;
      read_directories(*below, fmt::format("{}{}/", prefix, below->name()));
    }
  }

  ArrayStore finish() && {
    if (error_count_ > kMostErrors) {
      health_.problems.back().message += fmt::format(" {} more files have problems.", error_count_ - kMostErrors);
    }
    store_.inventory.finish();
    return std::move(store_);
  }

  void lose_keys(const Error& error) {
    store_.saw_every_key = false;
    report(error);
  }

 private:
  [[gnu::flatten]] Result<> visit(std::string_view key, const ocdbt::Value& value) override {
    if (value.length <= kLongestScalarChunk && value.file == nullptr && is_first_chunk(key))
      keep_if_counter(key, value);
    const bool is_next_chunk = follows_inventory_ && value.is_whole() &&
                               store_.inventory.add_next_chunk(key, value.key_shared, value.length, true);
    return is_next_chunk ? Result<>() : visit_other(key, value);
  }

  // The one chunk of a scalar is `NAME/0`, or in zarr v3 `NAME/c`.
  static bool is_first_chunk(std::string_view key) {
    return key.size() >= 2 && key[key.size() - 2] == '/' && (key.back() == '0' || key.back() == 'c');
  }

  [[gnu::noinline]] void keep_if_counter(std::string_view key, const ocdbt::Value& value) {
    if (is_counters_chunk(key)) store_.counter_chunks.emplace_back(key, value.inline_bytes);
  }

  bool is_counters_chunk(std::string_view key) {
    if (!is_first_chunk(key)) return false;
    key.remove_suffix(2);
    if (key.ends_with(".value")) key = key.substr(0, key.rfind('.'));
    const auto is_separator = [](char c) { return c == '.' || c == '/'; };
    const std::string_view last(std::find_if(key.rbegin(), key.rend(), is_separator).base(), key.end());
    return (words::kRecordedStep.has(last) || words::kRecordedEpoch.has(last) || words::kCountOfUpdates.has(last)) &&
           picker_.wants(keys_in(key));
  }

  // Not inlined, so that visit(), which runs for every chunk, stays small.
  [[gnu::noinline]] Result<> visit_other(std::string_view key, const ocdbt::Value& value) {
    const bool is_whole = value.is_whole();
    // `.zarray` and `zarr.json` end in a letter, and nearly all chunks' keys end in a digit.
    const auto version = key.empty() || is_digit(key.back()) ? std::nullopt : zarr::metadata_version(key);
    if (version) {
      if (store_.inventory.arrays().size() == limits::kLeaves) return fail(Cause::limit, "It has too many arrays");
      add_array(key, *version, bytes_of(value), {}, follows_inventory_ ? value.key_shared : 0);
      return {};
    }
    follows_inventory_ = true;
    if (!is_whole) {
      auto& [count, example] = lost_chunks_[value.file];
      if (count++ == 0) example = key;
    }
    return store_.inventory.add_value(key, value.length, is_whole);
  }

  Result<std::string_view> bytes_of(const ocdbt::Value& value) {
    if (value.file == nullptr) return value.inline_bytes;
    if (value.length > static_cast<std::int64_t>(limits::kArrayMetadataBytes)) {
      return fail(Cause::limit, "The zarr metadata is larger than the limit of 1 MiB");
    }
    // The empty message suppresses this error. read_database() reports the short or missing file once.
    if (!value.is_whole()) return fail(Cause::missing, "");
    const std::int64_t start = value.offset - window_offset_;
    if (value.file == window_file_ && start >= 0 && start + value.length <= static_cast<std::int64_t>(window_.size())) {
      return window_.view().substr(start, value.length);
    }
    // Old versions pack all metadata into one merged file, where read-ahead pays. In a process's file, tensors follow.
    const std::int64_t ahead = value.file->path.starts_with(kProcessPrefix) ? 0 : 256 * limits::kKiB;
    const std::int64_t length = std::max(value.length, std::min(ahead, *value.file->size - value.offset));
    window_ = CKPTDB_TRY(database_->read(value.file->path, value.offset, length));
    window_file_ = value.file;
    window_offset_ = value.offset;
    return window_.view().substr(0, value.length);
  }

  void add_array(std::string_view key, zarr::Version version, const Result<std::string_view>& text,
                 const std::string& location, std::size_t shared = 0) {
    auto metadata = text ? store_.inventory.keep_metadata(*text, version) : fail(text.error());
    follows_inventory_ = !metadata || *metadata != nullptr;
    if (!follows_inventory_) return;
    store_.inventory.add_array(key, version, metadata.value_or(nullptr), shared);
    if (metadata || metadata.error().message.empty()) return;
    Error& error = metadata.error();
    if (error.location.empty()) error.location = location;
    if (error.location.empty()) {
      error.location = database_->location_of("");
      error.message = fmt::format("{} ({})", error.message, key);
    }
    report(error);
  }

  Error mention_arrays(Error error, const ocdbt::DataFile& file) const {
    if (const auto lost = lost_chunks_.find(&file); lost != lost_chunks_.end()) {
      error.message += fmt::format(". It should hold {} that cannot be read, starting with {}",
                                   counted(lost->second.first, "chunk"), lost->second.second);
    }
    return error;
  }

  void report(const Error& error) {
    model::Health found;
    found.add(error);
    if (++error_count_ > kMostErrors && found.status <= health_.status) found.problems.clear();
    health_.add(std::move(found));
  }

  model::Health& health_;
  ArrayStore store_;
  model::ScalarPicker picker_;
  std::set<const storage::Directory*> skipped_arrays_;
  std::size_t error_count_ = 0;
  bool follows_inventory_ = false;  // The inventory saw the previous key, so a shared prefix can refer to it.
  OcdbtDatabase* database_ = nullptr;
  std::map<const ocdbt::DataFile*, std::pair<std::int64_t, std::string>> lost_chunks_;
  Buffer window_;
  const ocdbt::DataFile* window_file_ = nullptr;
  std::int64_t window_offset_ = 0;
};

bool is_process_directory(const std::unique_ptr<storage::Directory>& directory) {
  return directory->name().starts_with(kProcessPrefix);
}

bool is_data_file_name(const storage::Entry& file) {
  return file.name.size() == 32 && file.name.find_first_not_of("0123456789abcdef") == std::string::npos;
}

// Only the first process writes array metadata, so its database has every shape.
void salvage_unmerged(storage::Directory& item, StoreReader& reader) {
  reader.lose_keys({Cause::missing,
                    "The OCDBT manifest is missing: the save never merged its parts, or the copy left it out",
                    child_of(item.location(), kManifestName)});
  const auto first = std::find_if(item.subdirectories().begin(), item.subdirectories().end(), is_process_directory);
  if (first != item.subdirectories().end() && (*first)->has(kManifestName)) reader.read_database(**first);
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

std::vector<model::Scalar> counters_in(ArrayStore& store) {
  // Making a zstd context costs more than all else here.
  thread_local zarr::ChunkReader chunk_reader;
  std::vector<model::Scalar> counters;
  for (const auto& [key, chunk] : store.counter_chunks) {
    const std::string_view bytes = chunk;
    const zarr::Array* array = store.inventory.find(std::string_view(key).substr(0, key.size() - 1));
    if (array == nullptr || array->metadata == nullptr || !array->metadata->shape.empty() || !array->metadata->dtype)
      continue;
    const Result<zarr::Codecs> codecs = zarr::codecs_of(*array->metadata);
    values::Tensor tensor({*array->metadata->dtype, {}});
    const zarr::Destination destination{&tensor};
    const auto read = [&](std::int64_t offset, std::int64_t length) -> Result<std::string_view> {
      return bytes.substr(offset, length);
    };
    if (!codecs || !chunk_reader.decode(*codecs, {std::ssize(bytes), &destination}, read)) continue;
    const std::vector<std::string_view> keys = keys_in(std::string_view(key).substr(0, key.size() - 2));
    if (const auto number = tensor.statistics().only_value()) counters.push_back({{keys.begin(), keys.end()}, *number});
  }
  return counters;
}

bool has_ocdbt(const storage::Directory& directory) {
  const auto& below = directory.subdirectories();
  return directory.has(kManifestName) || std::any_of(below.begin(), below.end(), is_process_directory);
}

bool is_array_directory(const storage::Directory& directory) {
  return directory.has(".zarray") || (directory.has("zarr.json") && directory.subdirectories().size() <= 1);
}

bool is_side_directory(std::string_view name) {
  return is_one_of(name, {"array_metadatas", "descriptor", "process_metadata"});
}

std::vector<storage::Directory*> arrays_beside_database(const storage::Directory& item) {
  std::vector<storage::Directory*> arrays;
  for (const auto& below : item.subdirectories()) {
    if (below->open() && is_array_directory(*below) && !below->has("_METADATA")) arrays.push_back(below.get());
  }
  return arrays;
}

ArrayStore read_array_store(storage::Directory& item, model::Health& health, std::optional<std::size_t> most_arrays) {
  const storage::Directory* nodes = item.subdirectory("d");
  const bool is_ocdbt = has_ocdbt(item) || (nodes != nullptr && std::any_of(nodes->files().begin(),
                                                                            nodes->files().end(), is_data_file_name));
  StoreReader reader(health);
  if (most_arrays) reader.read_only_some_arrays(item, *most_arrays);
  if (item.has(kManifestName)) {
    const std::vector<storage::Directory*> beside = arrays_beside_database(item);
    reader.read_database(item);
    for (storage::Directory* array : beside) reader.read_directories(*array, fmt::format("{}/", array->name()));
  } else if (is_ocdbt) {
    salvage_unmerged(item, reader);
  } else {
    reader.read_directories(item, "");
  }
  ArrayStore store = std::move(reader).finish();
  if (is_ocdbt) {
    store.container = Container::ocdbt;
  } else if (!store.inventory.arrays().empty() || !store.saw_every_key) {
    store.container = Container::directories;
  }
  return store;
}

}  // namespace ckptdb::orbax
