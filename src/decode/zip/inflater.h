#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "util/result.h"

struct inflate_state;

namespace ckptdb::zip {

// Inflates a raw deflate stream piece by piece. A copy goes on from the same place, so it serves as a point to seek to.
class Inflater {
 public:
  Inflater();
  ~Inflater();
  Inflater(const Inflater& other);
  Inflater& operator=(const Inflater&) = delete;

  // Takes bytes from the front of `input`, and returns how many it wrote to `out`. It does neither once the stream has
  // ended, or if it needs more input than is given. Both must be shorter than 4 GiB.
  Result<std::int64_t> inflate(std::string_view& input, std::span<char> out);

  [[nodiscard]] std::int64_t bytes_in() const { return bytes_in_; }
  [[nodiscard]] std::int64_t bytes_out() const { return bytes_out_; }

 private:
  std::unique_ptr<inflate_state> state_;
  std::int64_t bytes_in_ = 0;
  std::int64_t bytes_out_ = 0;
};

}  // namespace ckptdb::zip
