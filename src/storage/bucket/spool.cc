#include "storage/bucket/spool.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "util/environment.h"

namespace ckptdb::bucket {
namespace {

constexpr std::size_t kObjectsPerBlock = 256;

void put_number(std::string& out, std::uint64_t number) {
  for (; number >= 0x80; number >>= 7U) out += static_cast<char>(number | 0x80U);
  out += static_cast<char>(number);
}

// Neighbouring keys share most of their bytes, so each text is stored as a change to the one before.
void put_text(std::string& out, std::string_view text, std::string_view before) {
  const std::size_t shared = std::mismatch(text.begin(), text.end(), before.begin(), before.end()).first - text.begin();
  put_number(out, shared);
  put_number(out, text.size() - shared);
  out += text.substr(shared);
}

void take_text(ByteCursor& in, std::string& text) {
  text.resize(std::min<std::size_t>(in.varint(), text.size()));
  text += in.bytes(in.varint());
}

void put_object(std::string& out, const Object& object, const Object& before) {
  put_text(out, object.key, before.key);
  put_text(out, object.version, before.version);
  put_text(out, object.storage_class, before.storage_class);
  put_number(out, object.size);
  put_number(out, object.modified_ns);
  put_number(out, object.archived ? 1 : 0);
}

// `object` holds the one before.
void take_object(ByteCursor& in, Object& object) {
  take_text(in, object.key);
  take_text(in, object.version);
  take_text(in, object.storage_class);
  object.size = static_cast<std::int64_t>(in.varint());
  object.modified_ns = static_cast<std::int64_t>(in.varint());
  object.archived = in.varint() != 0;
}

std::string spool_directory() {
  const std::string chosen = environment("TMPDIR");
  return chosen.empty() ? "/tmp" : chosen;
}

tl::unexpected<Error> spool_failure(int number) {
  return fail(Cause::io, fmt::format("Cannot keep the listing in {} (TMPDIR chooses the place): {}", spool_directory(),
                                     errno_text(number)));
}

}  // namespace

Result<> Spool::add(std::span<const Object> objects) {
  while (!objects.empty()) {
    const std::size_t count = std::min(objects.size(), kObjectsPerBlock);
    const std::size_t start = unspilled_.size();
    put_object(unspilled_, objects[0], Object());
    for (std::size_t i = 1; i < count; ++i) put_object(unspilled_, objects[i], objects[i - 1]);
    blocks_.emplace(objects[count - 1].key, Block{spilled_bytes_ + start, unspilled_.size() - start});
    objects = objects.subspan(count);
  }
  return unspilled_.size() < kMemoryBytes ? Result<>() : spill();
}

Result<> Spool::spill() {
  if (!file_) {
    std::string name = spool_directory() + "/ckptdb-listing-XXXXXX";
    file_ = Descriptor(::mkostemp(name.data(), O_CLOEXEC));
    if (!file_) return spool_failure(errno);
    ::unlink(name.c_str());
  }
  for (std::string_view rest = unspilled_; !rest.empty();) {
    const ssize_t count = ::write(file_.get(), rest.data(), rest.size());
    if (count < 0 && errno != EINTR) return spool_failure(errno);
    if (count > 0) rest.remove_prefix(count);
  }
  spilled_bytes_ += unspilled_.size();
  unspilled_.clear();
  return {};
}

Result<> Spool::load(const Block& block, std::string& bytes) const {
  if (block.offset >= spilled_bytes_) {
    bytes.assign(unspilled_, block.offset - spilled_bytes_, block.size);
    return {};
  }
  bytes.resize(block.size);
  const ssize_t count = ::pread(file_.get(), bytes.data(), block.size, static_cast<off_t>(block.offset));
  if (count != static_cast<ssize_t>(block.size)) return spool_failure(count < 0 ? errno : EIO);
  return {};
}

Result<const Object*> Spool::Cursor::seek(std::string_view key) {
  const Blocks& blocks = spool_.blocks_;
  if (block_ == blocks.end() || block_->first < key) {
    block_ = blocks.lower_bound(key);
    if (block_ == blocks.end()) return nullptr;
    CKPTDB_TRY(spool_.load(block_->second, bytes_));
    rest_ = ByteCursor(bytes_);
    take_object(rest_, object_);
  }
  while (object_.key < key && !rest_.failed()) take_object(rest_, object_);
  if (rest_.failed()) return spool_failure(EIO);
  return &object_;
}

}  // namespace ckptdb::bucket
