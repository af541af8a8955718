#pragma once

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "decode/ocdbt/envelope.h"
#include "decode/zip/member.h"

// Writes the parts of a TensorBoard event file, and of a wandb file. tests/fixtures/sweep.tar.zst has files that
// TensorBoard itself wrote.
namespace ckptdb::test::events {

inline std::string fixed(std::uint64_t number, int width) {
  std::string bytes;
  for (; width > 0; --width, number >>= 8U) bytes += static_cast<char>(number);
  return bytes;
}

inline std::string base_128(std::uint64_t number) {
  std::string bytes;
  for (; number >= 0x80; number >>= 7U) bytes += static_cast<char>(number | 0x80U);
  return bytes + static_cast<char>(number);
}

inline std::string number_field(std::uint64_t field, std::uint64_t number) {
  return base_128(field << 3U) + base_128(number);
}

inline std::string bytes_field(std::uint64_t field, const std::string& bytes) {
  return base_128((field << 3U) | 2U) + base_128(bytes.size()) + bytes;
}

inline std::string float_bytes(float value) { return fixed(std::bit_cast<std::uint32_t>(value), 4); }

// One `Value` of a summary. `fields` are those after its tag.
inline std::string tagged(const std::string& tag, const std::string& fields) {
  return bytes_field(1, bytes_field(1, tag) + fields);
}

inline std::string simple_value(const std::string& tag, float value) {
  return tagged(tag, '\x15' + float_bytes(value));
}

inline std::string framed(const std::string& event) {
  const auto checked = [](const std::string& bytes) {
    return bytes + fixed(std::rotr(ocdbt::crc32c(bytes), 15) + 0xa282ead8U, 4);
  };
  return checked(fixed(event.size(), 8)) + checked(event);
}

inline std::string record(std::int64_t step, const std::string& values) {
  return framed((step != 0 ? number_field(2, step) : "") + bytes_field(5, values));
}

// A record for each step from `first` to `last`, with the step plus `offset` as its value.
inline std::string rising(const std::string& tag, int first, int last, int offset = 0) {
  std::string file;
  for (int step = first; step <= last; ++step)
    file += record(step, simple_value(tag, static_cast<float>(step + offset)));
  return file;
}

// A `Record` of wandb with one row of history. The values are JSON.
inline std::string wandb_row(int step, const std::vector<std::pair<std::string, std::string>>& items) {
  std::string history = bytes_field(2, number_field(1, step));
  for (const auto& [key, json] : items) history += bytes_field(1, bytes_field(2, key) + bytes_field(16, json));
  return bytes_field(2, history);
}

inline std::string wandb_file(const std::vector<std::string>& records) {
  constexpr std::size_t kBlock = 32768;
  constexpr std::size_t kHead = 7;
  std::string file(":W&B\xe1\xbe\0", kHead);
  for (std::string_view rest : records) {
    for (bool is_first = true; is_first || !rest.empty(); is_first = false) {
      if (kBlock - file.size() % kBlock < kHead) file.append(kBlock - file.size() % kBlock, '\0');
      const std::string_view data = rest.substr(0, kBlock - file.size() % kBlock - kHead);
      rest.remove_prefix(data.size());
      const std::string typed =
          (is_first ? (rest.empty() ? '\1' : '\2') : (rest.empty() ? '\4' : '\3')) + std::string(data);
      file += fixed(zip::crc32(typed), 4) + fixed(data.size(), 2) + typed;
    }
  }
  return file;
}

}  // namespace ckptdb::test::events
