#include "formats/tensorflow/shards.h"

#include <fmt/format.h>

#include <atomic>
#include <utility>
#include <vector>

#include "decode/values/tensor.h"
#include "formats/stored_tensors.h"
#include "formats/tensorflow/variables.h"

namespace ckptdb::tensorflow {
namespace {

bool has_values(const Tensor& tensor) { return tensor.dtype && tensor.is_whole(); }

// Gathers the checksum of a slice from the threads that read its pieces.
struct SharedChecksum {
  std::atomic<std::uint32_t> crc;
  std::atomic<std::int64_t> bytes_left;
};

// A slice, or a part of a large one, that one thread reads.
struct Piece {
  const Slice* slice;
  values::Tensor* values;  // Null if only the checksum is wanted.
  std::int64_t offset;
  std::int64_t end;
  std::shared_ptr<SharedChecksum> shared{};  // Null for a whole slice.
};

class PieceReader {
 public:
  PieceReader(const OpenBundle& open, std::int64_t end, formats::DataCheck& check)
      : open_(open), end_(end), check_(check), window_(check) {}

  Result<> read(const Piece& piece) {
    const Slice& slice = *piece.slice;
    std::uint32_t crc = CKPTDB_TRY(stream(piece));
    if (piece.shared) {
      const std::int64_t length = piece.end - piece.offset;
      piece.shared->crc ^= share_of_piece(crc, slice.end() - piece.end);
      if (piece.shared->bytes_left.fetch_sub(length) != length) return {};
      crc = piece.shared->crc;
    }
    check_.count_chunks(1);
    return verify(open_, slice, crc);
  }

 private:
  Result<std::uint32_t> stream(const Piece& piece) {
    const Slice& slice = *piece.slice;
    const Tensor& tensor = open_.bundle.tensors[slice.tensor];
    TensorChecksum checksum(tensor.layout, model::element_count(slice.extents).value_or(0));
    std::optional<values::BlockWriter> writer;
    if (piece.values != nullptr && slice.bytes > 0) {
      writer.emplace(*piece.values, values::box_of(tensor.shape, slice.origin, slice.extents),
                     (piece.offset - slice.offset) / piece.values->element().bytes);
    }
    for (std::int64_t at = piece.offset; at < piece.end;) {
      const std::string_view bytes =
          CKPTDB_TRY(window_.read(open_.shards.at(slice.shard), at, piece.end - at, {at, end_}));
      checksum.add(bytes);
      if (writer) writer->write(bytes);
      at += std::ssize(bytes);
    }
    if (writer) writer->finish();
    return checksum.value();
  }

  const OpenBundle& open_;
  std::int64_t end_;
  formats::DataCheck& check_;
  formats::FileWindow window_;
};

// Gives each run of neighbouring pieces to a thread.
class PieceBatcher {
 public:
  PieceBatcher(std::shared_ptr<const OpenBundle> open, formats::DataCheck& check)
      : open_(std::move(open)), check_(check) {}

  // Slices must be added in their order. Strings and variants can be checked only from their start.
  void add(const Slice& slice, values::Tensor* values) {
    const std::int64_t most = check_.task_bytes();
    if (slice.bytes <= most || open_->bundle.tensors[slice.tensor].layout != Layout::plain)
      return append({&slice, values, slice.offset, slice.end()});
    const auto shared = std::make_shared<SharedChecksum>(0, slice.bytes);
    for (std::int64_t at = slice.offset; at < slice.end(); at += most)
      append({&slice, values, at, std::min(at + most, slice.end()), shared});
  }

  void hand_over() {
    if (batch_.empty()) return;
    check_.share_out([open = open_, batch = std::exchange(batch_, {}), &check = check_] {
      PieceReader reader(*open, batch.back().end, check);
      for (const Piece& piece : batch) {
        const Result<> outcome = reader.read(piece);
        if (outcome) continue;
        check.report(outcome.error());
        if (outcome.error().cause != Cause::corrupt) return;
      }
    });
  }

 private:
  void append(Piece piece) {
    if (!batch_.empty() &&
        (piece.slice->shard != batch_.back().slice->shard || piece.offset - batch_.back().end > formats::kWidestGap ||
         piece.end - batch_.front().offset > check_.task_bytes()))
      hand_over();
    batch_.push_back(std::move(piece));
  }

  std::shared_ptr<const OpenBundle> open_;
  formats::DataCheck& check_;
  std::vector<Piece> batch_;
};

}  // namespace

Result<> verify(const OpenBundle& open, const Slice& slice, std::uint32_t crc) {
  if (masked(crc) == slice.masked_crc) return {};
  return fail(Cause::corrupt,
              fmt::format("The tensor {} fails its checksum", leaf_key_of(open.bundle.tensors[slice.tensor])),
              open.shards.at(slice.shard).location());
}

void read_unverified(const OpenBundle& open, const std::vector<const Slice*>& slices, formats::ValueSink& sink) {
  struct Keyed {
    const Slice* slice;
    std::span<const std::string_view> keys;
  };
  Arena text;
  std::vector<Keyed> wanted;
  for (const Slice* slice : slices) {
    const Tensor& tensor = open.bundle.tensors[slice->tensor];
    if (!has_values(tensor) || !open.shards.contains(slice->shard)) continue;
    const std::string_view key = text.keep(leaf_key_of(tensor));
    wanted.push_back({slice, text.keep(std::span(&key, 1))});
  }
  formats::keep_sampled_tensors(wanted, sink, &Keyed::keys);
  std::map<std::int64_t, std::vector<formats::StoredTensor>> by_shard;
  for (const auto& [slice, keys] : wanted) {
    const Tensor& tensor = open.bundle.tensors[slice->tensor];
    by_shard[slice->shard].push_back({.keys = keys,
                                      .dtype = *tensor.dtype,
                                      .shape = tensor.shape,
                                      .offset = slice->offset,
                                      .box = {{slice->origin, slice->extents}}});
  }
  for (auto& [shard, stored] : by_shard)
    formats::read_tensors(open.shards.at(shard), std::move(stored), sink, by_shard.size());
}

void read_verified(const std::shared_ptr<const OpenBundle>& open, formats::DataCheck& check, formats::ValueSink* sink) {
  PieceBatcher batcher(open, check);
  for (const Slice& slice : open->bundle.slices) {
    if (!open->shards.contains(slice.shard)) continue;
    const Tensor& tensor = open->bundle.tensors[slice.tensor];
    values::Tensor* values = nullptr;
    if (sink != nullptr && has_values(tensor)) {
      const std::string text = leaf_key_of(tensor);
      const std::string_view key = text;
      values = sink->tensor({&key, 1}, {std::string(*tensor.dtype), {tensor.shape.begin(), tensor.shape.end()}});
      if (values == nullptr) continue;
    }
    batcher.add(slice, values);
  }
  batcher.hand_over();
}

}  // namespace ckptdb::tensorflow
