#include "decode/zip/inflater.h"

#include <isa-l/igzip_lib.h>

namespace ckptdb::zip {

Inflater::Inflater() : state_(std::make_unique_for_overwrite<inflate_state>()) { isal_inflate_init(state_.get()); }

Inflater::~Inflater() = default;

Inflater::Inflater(const Inflater& other)
    : state_(std::make_unique<inflate_state>(*other.state_)),
      bytes_in_(other.bytes_in_),
      bytes_out_(other.bytes_out_) {}

Result<std::int64_t> Inflater::inflate(std::string_view& input, std::span<char> out) {
  if (state_->block_state == ISAL_BLOCK_FINISH) return 0;
  state_->next_in = reinterpret_cast<std::uint8_t*>(const_cast<char*>(input.data()));
  state_->avail_in = input.size();
  state_->next_out = reinterpret_cast<std::uint8_t*>(out.data());
  state_->avail_out = out.size();
  if (isal_inflate(state_.get()) != ISAL_DECOMP_OK) return fail(Cause::corrupt, "is not valid deflate data");
  const std::int64_t taken = std::ssize(input) - state_->avail_in;
  const std::int64_t made = std::ssize(out) - state_->avail_out;
  input.remove_prefix(taken);
  bytes_in_ += taken;
  bytes_out_ += made;
  return made;
}

}  // namespace ckptdb::zip
