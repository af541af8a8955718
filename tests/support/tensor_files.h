#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "util/ranged_reader.h"

// For tests that need a header which no library would write.
namespace ckptdb::test {

inline std::string little_endian_bytes(std::uint64_t number, int width) {
  std::string bytes;
  for (int i = 0; i < width; ++i) bytes += static_cast<char>(number >> (8 * i));
  return bytes;
}

inline RangedReader reader_of(std::string_view bytes) { return RangedReader(Buffer(bytes)); }

inline std::string safetensors_header(const std::string& json) { return little_endian_bytes(json.size(), 8) + json; }

inline std::string gguf_string(const std::string& text) { return little_endian_bytes(text.size(), 8) + text; }

inline std::string gguf_start(std::uint64_t tensors, std::uint64_t pairs, std::uint64_t version = 3) {
  return "GGUF" + little_endian_bytes(version, 4) + little_endian_bytes(tensors, 8) + little_endian_bytes(pairs, 8);
}

// A matrix of `rows` by `columns`.
inline std::string gguf_tensor(const std::string& name, std::uint64_t rows, std::uint64_t columns, std::uint64_t type,
                               std::uint64_t offset = 0) {
  return gguf_string(name) + little_endian_bytes(2, 4) + little_endian_bytes(columns, 8) +
         little_endian_bytes(rows, 8) + little_endian_bytes(type, 4) + little_endian_bytes(offset, 8);
}

// A pair whose value is an array of strings.
inline std::string gguf_vocabulary(std::size_t tokens) {
  std::string pair = gguf_string("tokenizer.ggml.tokens") + little_endian_bytes(9, 4) + little_endian_bytes(8, 4) +
                     little_endian_bytes(tokens, 8);
  const std::string token = gguf_string("a rather long token, as some vocabularies have them");
  for (std::size_t i = 0; i < tokens; ++i) pair += token;
  return pair;
}

}  // namespace ckptdb::test
