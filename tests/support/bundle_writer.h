#pragma once

#include <map>
#include <string>
#include <vector>

#include "decode/tensorflow/checksum.h"
#include "decode/tensorflow/table.h"
#include "support/event_writer.h"

// Writes the index of a TensorFlow bundle. tests/fixtures/tensorflow.tar.zst has files that TensorFlow itself wrote.
namespace ckptdb::test::bundles {

using events::base_128;
using events::bytes_field;
using events::fixed;
using events::number_field;

using Rows = std::map<std::string, std::string>;

inline std::string block_of(const Rows& rows) {
  std::string block;
  for (const auto& [key, value] : rows)
    block += base_128(0) + base_128(key.size()) + base_128(value.size()) + key + value;
  return block + fixed(0, 4) + fixed(1, 4);
}

inline std::string table_of(const std::vector<std::string>& blocks, char compression = 0) {
  std::string table;
  const auto append = [&](const std::string& block) {
    const std::string handle = base_128(table.size()) + base_128(block.size());
    table += block + compression + fixed(tensorflow::masked(tensorflow::crc32c(block + compression)), 4);
    return handle;
  };
  Rows handles;
  for (const std::string& block : blocks) handles.emplace(std::string(handles.size() + 1, 'k'), append(block));
  std::string footer = append(block_of({}));
  footer += append(block_of(handles));
  footer.resize(40);
  return table + footer + std::string(tensorflow::kTableMagic);
}

inline std::string header(int shards = 1) { return number_field(1, shards); }

// The entry of a tensor of float32 with one axis.
inline std::string floats(std::int64_t count, std::int64_t offset = 0, std::uint32_t crc = 0) {
  return number_field(1, 1) + bytes_field(2, bytes_field(2, number_field(1, count))) + number_field(4, offset) +
         number_field(5, 4 * count) + '\x35' + fixed(tensorflow::masked(crc), 4);
}

}  // namespace ckptdb::test::bundles
