#pragma once

#include <cstddef>

// Input that exceeds one of these is not read, and gets a `problems` row. docs/limits.md lists them for users.
namespace ckptdb::limits {

constexpr std::size_t kKiB = 1024;
constexpr std::size_t kMiB = 1024 * kKiB;

constexpr std::size_t kTreeJsonBytes = 256 * kMiB;  // _METADATA, _sharding, array_metadatas
constexpr std::size_t kSideJsonBytes = 16 * kMiB;   // _CHECKPOINT_METADATA, metrics
constexpr std::size_t kDocumentBytes = 1 * kMiB;
constexpr std::size_t kDocumentsPerDirectory = 100;
constexpr std::size_t kMetrics = 100'000;
constexpr std::size_t kNestingDepth = 512;  // JSON and msgpack
constexpr std::size_t kLeaves = 2'000'000;
constexpr std::size_t kLeafKeyBytes = 256 * kMiB;   // All the keys of one item
constexpr std::size_t kHeadersBytes = 1024 * kMiB;  // The safetensors headers of one item
constexpr std::size_t kRank = 64;
constexpr std::size_t kArrayMetadataBytes = 1 * kMiB;
constexpr std::size_t kShardIndexBytes = 64 * kMiB;  // The index of a zarr v3 shard
constexpr std::size_t kManifestBytes = 16 * kMiB;
constexpr std::size_t kNodeBytes = 256 * kMiB;
constexpr std::size_t kNodesHeldBytes = 512 * kMiB;    // An OCDBT node and its ancestors
constexpr std::size_t kDataFilePathBytes = 64 * kMiB;  // The paths that one item's nodes refer to
constexpr std::size_t kStoreKeys = 64'000'000;
constexpr std::size_t kStoreDecodedBytes = 65'536 * kMiB;  // The sum of one item's nodes and keys
constexpr std::size_t kDirectoryDepth = 256;

}  // namespace ckptdb::limits
