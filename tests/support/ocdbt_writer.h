#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

// Writes OCDBT by hand, for sizes and faults that Orbax cannot be made to produce. What is right is settled by the
// fixtures that Orbax wrote, never by this.
namespace ckptdb::test {

std::string varint(std::uint64_t number);

// Wraps a body, uncompressed.
std::string envelope(std::string_view magic, std::string_view body);

// Makes the length and checksum fit the rest of an envelope.
std::string with_envelope_repaired(std::string bytes);

struct OcdbtValue {
  std::string inline_bytes;
  std::uint64_t length = 0;  // If it is not 0, the value is in the node's one data file.
  std::uint64_t offset = 0;
};

std::string leaf_node(const std::map<std::string, OcdbtValue>& entries, const std::string& data_file = "d/data");

struct OcdbtChild {
  std::uint64_t offset;
  std::uint64_t length;
};

// Its children are in the file `d/nodes`.
std::string interior_node(int height, const std::map<std::string, OcdbtChild>& children);

std::string manifest(const std::string& node_file, OcdbtChild root, int height, std::uint64_t key_count);

// The files of a whole item, by path: `leaves` float32 vectors, each of `chunks` chunks of `chunk_bytes` inline bytes.
std::map<std::string, std::string> synthetic_item(int leaves, int chunks, int chunk_bytes);

}  // namespace ckptdb::test
