#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace ckptdb::ocdbt {

// Front-codes keys as TensorStore does, so that one comparison tells whether a leaf has exactly these keys.
class KeyCoder {
 public:
  // Returns false if the key does not sort after the one before it.
  [[nodiscard]] bool add(std::string_view key);

  [[nodiscard]] std::string finish() const;

 private:
  std::uint64_t count_ = 0;
  std::string last_;
  std::string shared_lengths_;
  std::string suffix_lengths_;
  std::string suffixes_;
};

}  // namespace ckptdb::ocdbt
