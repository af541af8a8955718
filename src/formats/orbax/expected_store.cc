#include "formats/orbax/expected_store.h"

#include <algorithm>
#include <span>
#include <unordered_map>

#include "decode/ocdbt/key_coder.h"

namespace ckptdb::orbax {
namespace {

constexpr std::int64_t kMostExpectedKeys = 1 << 18;
constexpr std::uint64_t kLongestSummedChunk = INT64_MAX / kMostExpectedKeys;

// Some writers leave out chunks of zeros, so their keys differ from step to step.
bool has_steady_and_few_keys(const std::vector<zarr::Array>& arrays) {
  std::int64_t count = 0;
  for (const zarr::Array& array : arrays) {
    if (array.metadata == nullptr || array.chunk_count != array.metadata->chunk_count) return false;
    count += 1 + array.chunk_count;
  }
  return count > 0 && count <= kMostExpectedKeys;
}

std::vector<std::string> sorted_key_names(const zarr::Metadata& metadata) {
  std::vector<std::string> names = metadata.chunk_keys();
  names.emplace_back(zarr::metadata_name(metadata.version));
  std::ranges::sort(names);
  return names;
}

std::string code_keys_of(const std::vector<zarr::Array>& arrays) {
  if (!has_steady_and_few_keys(arrays)) return "";
  std::unordered_map<const zarr::Metadata*, std::vector<std::string>> names_by_metadata;
  ocdbt::KeyCoder coder;
  std::string key;
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    const zarr::Array& array = arrays[i];
    // The keys of an array that lies inside another are mixed with the other's.
    if (i > 0 && array.prefix.starts_with(arrays[i - 1].prefix)) return "";
    std::vector<std::string>& names = names_by_metadata[array.metadata];
    if (names.empty()) names = sorted_key_names(*array.metadata);
    for (const std::string& name : names) {
      if (!coder.add(key.assign(array.prefix).append(name))) return "";
    }
  }
  return coder.finish();
}

// Takes a node's values in the order of their keys.
class NodeValues {
 public:
  explicit NodeValues(const ocdbt::Node& node) : node_(node) {}

  bool take_metadata(const zarr::Metadata& expected) {
    if (node_.value_is_indirect[next_] != 0) return false;
    const std::string_view text = node_.inline_values.substr(inline_bytes_, node_.value_length[next_++]);
    inline_bytes_ += text.size();
    return text == expected.json;
  }

  // Returns the chunks' bytes, or nothing if one is cut short.
  Amount take_chunks(const zarr::Array& array) {
    const auto least = static_cast<std::uint64_t>(array.metadata->least_chunk_bytes());
    std::uint64_t sum = 0;
    bool is_bad = false;
    for (const std::size_t end = next_ + array.chunk_count; next_ < end; ++next_) {
      const std::uint64_t length = node_.value_length[next_];
      is_bad |= length < least || length > kLongestSummedChunk;
      sum += length;
      inline_bytes_ += node_.value_is_indirect[next_] != 0 ? 0 : length;
    }
    return is_bad ? std::nullopt : Amount(sum);
  }

 private:
  const ocdbt::Node& node_;
  std::size_t next_ = 0;
  std::size_t inline_bytes_ = 0;
};

}  // namespace

ExpectedStore::ExpectedStore(zarr::Inventory inventory, Matches matches)
    : inventory_(std::move(inventory)), matches_(std::move(matches)), coded_keys_(code_keys_of(arrays())) {}

std::optional<std::vector<Amount>> ExpectedStore::measure(const ocdbt::Node& node) const {
  std::vector<std::int64_t> array_bytes;
  array_bytes.reserve(arrays().size());
  NodeValues values(node);
  for (const zarr::Array& array : arrays()) {
    const zarr::Metadata& metadata = *array.metadata;
    // `.zarray` sorts before the keys of chunks, and `zarr.json` after them.
    const bool metadata_is_first = metadata.version == zarr::Version::v2;
    if (metadata_is_first && !values.take_metadata(metadata)) return std::nullopt;
    const Amount bytes = values.take_chunks(array);
    if (!bytes || (!metadata_is_first && !values.take_metadata(metadata))) return std::nullopt;
    array_bytes.push_back(*bytes);
  }
  std::vector<Amount> leaf_bytes(matches_.size());
  for (std::size_t i = 0; i < matches_.size(); ++i) {
    if (matches_[i] != nullptr) leaf_bytes[i] = array_bytes[matches_[i] - arrays().data()];
  }
  return leaf_bytes;
}

std::size_t ExpectedStore::memory_bytes() const {
  return inventory_.memory_bytes() + std::span(matches_).size_bytes() + coded_keys_.size();
}

}  // namespace ckptdb::orbax
