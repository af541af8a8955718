#include "formats/stored_tensors.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <numbers>
#include <numeric>

#include "decode/values/tensor.h"
#include "decode/zarr/decoders.h"
#include "decode/zip/member.h"
#include "formats/value_sink.h"
#include "util/limits.h"
#include "util/spread.h"
#include "util/text.h"

namespace ckptdb::formats {
namespace {

using values::Block;

// A view may repeat its bytes, as after PyTorch's expand(). This bounds the work that a few bytes can ask for.
constexpr std::int64_t kMostRepeatedElements = std::int64_t{1} << 26;

// A compressed view that repeats or overlaps itself has to be held in memory.
constexpr std::int64_t kMostInflatedBytes = 32 * limits::kMiB;

// An axis of a strided view that steps from one contiguous block of bytes to another.
struct OuterAxis {
  std::int64_t extent;
  std::int64_t byte_stride;
  std::int64_t position_stride;
};

// A tensor, or a part of one, that one thread reads.
struct Extent {
  values::Tensor* tensor;
  std::string name;
  Block block;
  std::vector<OuterAxis> outer{};  // Empty unless the tensor is a view that spans several blocks.
  std::int64_t offset = 0;
  std::int64_t block_bytes = 0;
  std::int64_t span_bytes = 0;  // From `offset` to the end of the last block.
  std::int64_t skipped = 0;     // Elements of the block that come before `offset`.
  std::optional<StoredTensor::Deflated> deflated{};
  bool is_window = false;  // The extent is a sample, so the rest of its deflate stream is left unread.
  std::uint32_t crc = 0;   // An extent that has one is not cut into parts.

  [[nodiscard]] std::int64_t start_in_file() const { return deflated ? deflated->offset : offset; }
  [[nodiscard]] std::int64_t bytes_in_file() const { return deflated ? deflated->length : span_bytes; }
};

Result<> check_box(const StoredTensor& stored, const StoredTensor::Box& box) {
  const std::size_t rank = stored.shape.size();
  bool fits = box.origin.size() == rank && box.extents.size() == rank &&
              (stored.strides.empty() || stored.strides.size() == rank);
  for (std::size_t i = 0; fits && i < rank; ++i) {
    fits = box.origin[i] >= 0 && box.extents[i] >= 0 && box.origin[i] <= stored.shape[i] - box.extents[i] &&
           (stored.strides.empty() || stored.strides[i] >= 0);
  }
  return fits ? Result<>() : fail(Cause::corrupt, "its offsets or strides do not fit its shape");
}

// Takes the dimensions from the smallest stride up. They form one block for as long as each stride is a multiple of
// the one before, with the gaps as padding.
Result<> lay_out(const StoredTensor& stored, const StoredTensor::Box& box, Extent& extent) {
  const values::Extents positions = values::strides_of(stored.shape);
  const values::Extents strides = stored.strides.empty()
                                      ? values::strides_of(box.extents)
                                      : values::Extents(stored.strides.begin(), stored.strides.end());
  std::vector<std::size_t> dimensions(strides.size());
  std::iota(dimensions.begin(), dimensions.end(), 0);
  std::ranges::stable_sort(dimensions, {}, [&](std::size_t i) { return strides[i]; });

  const std::int64_t element_bytes = extent.tensor->element().bytes;
  std::vector<Block::Axis>& axes = extent.block.axes = {{1, 1, 1}};
  std::int64_t last_stride = 1;
  Amount block_bytes = element_bytes;
  Amount span_bytes = element_bytes;
  for (const std::size_t i : dimensions) {
    extent.block.start += box.origin[i] * positions[i];
    if (box.extents[i] == 1) continue;
    const Amount reach = times(times(box.extents[i] - 1, strides[i]), element_bytes);
    span_bytes = plus(span_bytes, reach);
    if (!span_bytes) return fail(Cause::corrupt, "its strides overflow 64 bits");
    const bool nests = strides[i] % last_stride == 0 && strides[i] / last_stride >= axes.back().used;
    if (nests && strides[i] * element_bytes - *block_bytes <= kWidestGap) {
      axes.back().stored = strides[i] / last_stride;
      axes.push_back({box.extents[i], box.extents[i], positions[i]});
      last_stride = strides[i];
      block_bytes = plus(block_bytes, reach);
    } else {
      extent.outer.push_back({box.extents[i], strides[i] * element_bytes, positions[i]});
    }
  }
  std::reverse(axes.begin(), axes.end());
  extent.block_bytes = *block_bytes;
  extent.span_bytes = *span_bytes;
  return {};
}

// None if there is nothing to read.
Result<std::optional<Extent>> extent_of(const StoredTensor& stored, std::int64_t file_size, ValueSink& sink) {
  if (!stored.packed_bytes && values::element_of(stored.dtype).encoding == values::Encoding::opaque)
    return std::nullopt;
  if (!times(model::element_count(stored.shape), 16)) return fail(Cause::corrupt, "its size overflows 64 bits");
  values::Tensor* tensor = sink.tensor(
      stored.keys, {std::string(stored.dtype), {stored.shape.begin(), stored.shape.end()}, stored.packed_bytes});
  if (tensor == nullptr) return std::nullopt;

  Extent extent{tensor, joined(stored.keys, "/"), {.is_big_endian = stored.is_big_endian}};
  extent.offset = stored.offset;
  extent.deflated = stored.deflated;
  const values::Extents zeros(stored.shape.size());
  const StoredTensor::Box box = stored.box.value_or(StoredTensor::Box{zeros, stored.shape});
  CKPTDB_TRY(check_box(stored, box));
  const std::int64_t whole = stored.packed_bytes.value_or(model::element_count(box.extents).value_or(0));
  const auto [first, count] = stored.run.value_or(StoredTensor::Run{0, whole});
  if (count <= 0) return std::nullopt;
  if (first > whole - count) return fail(Cause::corrupt, "its pieces do not fit its shape");
  if (stored.packed_bytes || stored.run) {
    extent.block.start = first;
    extent.block.axes = {{count, count, 1}};
    extent.block_bytes = extent.span_bytes = count * tensor->element().bytes;
  } else {
    CKPTDB_TRY(lay_out(stored, box, extent));
  }

  if (extent.offset < 0 || !plus(extent.offset, extent.span_bytes) || extent.start_in_file() < 0 ||
      extent.bytes_in_file() < 0 || extent.start_in_file() > file_size - extent.bytes_in_file()) {
    return fail(Cause::corrupt, "its bytes lie outside the file");
  }
  if (count - extent.span_bytes / tensor->element().bytes > kMostRepeatedElements ||
      (extent.deflated && !extent.outer.empty() && extent.span_bytes > kMostInflatedBytes)) {
    return fail(Cause::unsupported, "it is a view that repeats or scatters too many elements");
  }
  if (extent.outer.empty() && extent.span_bytes == count * tensor->element().bytes) extent.crc = stored.crc;
  return extent;
}

// Cuts up to `count` windows from an extent. A lone window lies at `place`, from 0 for the start to 1 for the end.
std::vector<Extent> windows_of(Extent extent, std::size_t count, std::int64_t window_bytes, double place) {
  const std::int64_t element_bytes = extent.tensor->element().bytes;
  const std::int64_t elements = extent.block_bytes / element_bytes;
  const std::int64_t length = std::clamp<std::int64_t>(window_bytes / element_bytes, 1, elements);
  extent.outer.clear();
  extent.block_bytes = extent.span_bytes = length * element_bytes;
  extent.is_window = true;
  extent.crc = 0;
  if (extent.deflated) return {extent};  // A stream can be read only from its start.

  const std::int64_t slots = (elements + length - 1) / length;
  std::vector<std::size_t> chosen = spread_positions(slots, count);
  if (count == 1) chosen = {static_cast<std::size_t>(place * static_cast<double>(slots))};
  std::vector<Extent> windows;
  for (const std::size_t slot : chosen) {
    Extent& window = windows.emplace_back(extent);
    window.skipped = std::min(static_cast<std::int64_t>(slot) * length, elements - length);
    window.offset += window.skipped * element_bytes;
  }
  return windows;
}

// With one window per tensor, the position varies by tensor, so that the windows cover starts, middles and ends.
std::vector<Extent> sample_of(const std::vector<Extent>& extents, SampleSize size) {
  std::vector<Extent> sample;
  for (std::size_t i = 0; i < extents.size(); ++i) {
    const std::size_t count = std::max<std::size_t>(1, size.windows / extents.size());
    const double place = std::fmod(static_cast<double>(i + 1) * std::numbers::phi, 1);
    std::ranges::move(windows_of(extents[i], count, size.window_bytes, place), std::back_inserter(sample));
  }
  return sample;
}

Error about_tensor(Error error, std::string_view name, const storage::File& file) {
  if (!error.location.empty()) return error;
  const std::string_view verdict = error.cause == Cause::corrupt ? "is corrupt" : "cannot be read";
  return {error.cause, fmt::format("The tensor {} {}: {}", name, verdict, error.message), file.location()};
}

using Consume = std::function<void(std::string_view)>;

// Passes on the bytes from `offset` to `offset + length` of a stream.
class StreamSlice final : public zarr::Decoder {
 public:
  StreamSlice(std::int64_t offset, std::int64_t length, const Consume& consume)
      : to_skip_(offset), to_take_(length), consume_(consume) {}

  Result<> write(std::string_view piece) override {
    const std::int64_t skipped = std::min(to_skip_, std::ssize(piece));
    piece = piece.substr(skipped, to_take_);
    to_skip_ -= skipped;
    to_take_ -= std::ssize(piece);
    consume_(piece);
    return {};
  }

  Result<> finish() override {
    return is_complete() ? Result<>() : fail(Cause::corrupt, "it inflates to fewer bytes than its shape needs");
  }

  [[nodiscard]] bool is_complete() const { return to_take_ == 0; }

 private:
  std::int64_t to_skip_;
  std::int64_t to_take_;
  const Consume& consume_;
};

class BatchReader {
 public:
  BatchReader(const storage::File& file, std::int64_t end, ValueSink& sink) : file_(file), end_(end), window_(sink) {}

  Result<> read(const Extent& extent) {
    if (!extent.deflated) {
      return write_blocks(extent, [&](std::int64_t offset, const Consume& consume) {
        return stream(extent.offset + offset, extent.block_bytes, consume);
      });
    }
    if (extent.outer.empty()) {
      return write_blocks(extent,
                          [&](std::int64_t /*offset*/, const Consume& consume) { return inflate(extent, consume); });
    }
    std::string inflated;
    CKPTDB_TRY(inflate(extent, [&](std::string_view piece) { inflated += piece; }));
    return write_blocks(extent, [&](std::int64_t offset, const Consume& consume) -> Result<> {
      consume(std::string_view(inflated).substr(offset, extent.block_bytes));
      return {};
    });
  }

 private:
  Result<> stream(std::int64_t offset, std::int64_t length, const Consume& consume) {
    for (const std::int64_t end = offset + length; offset < end;) {
      const std::string_view piece = CKPTDB_TRY(window_.read(file_, offset, end - offset, {offset, end_}));
      consume(piece);
      offset += std::ssize(piece);
    }
    return {};
  }

  Result<> inflate(const Extent& extent, const Consume& consume) {
    auto owned = std::make_unique<StreamSlice>(extent.offset, extent.span_bytes, consume);
    const StreamSlice& slice = *owned;
    const std::unique_ptr<zarr::Decoder> inflater = zarr::make_inflater(std::move(owned));
    const auto [start, length] = *extent.deflated;
    for (std::int64_t at = start; at < start + length;) {
      if (extent.is_window && slice.is_complete()) return {};
      const std::string_view piece = CKPTDB_TRY(window_.read(file_, at, start + length - at, {at, end_}));
      CKPTDB_TRY(inflater->write(piece));
      at += std::ssize(piece);
    }
    return inflater->finish();
  }

  // `fetch` gives the bytes of one block, at a byte offset from the first block.
  static Result<> write_blocks(const Extent& extent,
                               const std::function<Result<>(std::int64_t, const Consume&)>& fetch) {
    std::int64_t block_count = 1;
    for (const OuterAxis& axis : extent.outer) block_count *= axis.extent;
    for (std::int64_t number = 0; number < block_count; ++number) {
      Block block = extent.block;
      std::int64_t offset = 0;
      std::int64_t rest = number;
      for (const OuterAxis& axis : extent.outer) {
        offset += rest % axis.extent * axis.byte_stride;
        block.start += rest % axis.extent * axis.position_stride;
        rest /= axis.extent;
      }
      values::BlockWriter writer(*extent.tensor, std::move(block), extent.skipped);
      std::uint32_t crc = 0;
      CKPTDB_TRY(fetch(offset, [&](std::string_view piece) {
        if (extent.crc != 0) crc = zip::crc32(piece, crc);
        writer.write(piece);
      }));
      writer.finish();
      if (crc != extent.crc) return fail(Cause::corrupt, "it fails its checksum");
    }
    return {};
  }

  const storage::File& file_;
  std::int64_t end_;
  FileWindow window_;
};

// Gathers neighbours into batches, and gives each batch to a thread.
class Batcher {
 public:
  Batcher(const storage::File& file, ValueSink& sink) : file_(file), sink_(sink) {}

  // Extents must be added in the order of their offsets.
  void add(Extent extent) {
    if (extent.start_in_file() - end_ > kWidestGap) hand_over();
    while (!extent.deflated && extent.crc == 0 && extent.outer.empty() && extent.span_bytes > sink_.task_bytes()) {
      hand_over();
      const std::int64_t element_bytes = extent.tensor->element().bytes;
      const std::int64_t count = std::max<std::int64_t>(1, sink_.task_bytes() / element_bytes);
      Extent head = extent;
      head.block_bytes = head.span_bytes = count * element_bytes;
      extent.offset += head.span_bytes;
      extent.skipped += count;
      extent.block_bytes = extent.span_bytes -= head.span_bytes;
      append(std::move(head));
    }
    append(std::move(extent));
  }

  void hand_over() {
    if (batch_.empty()) return;
    sink_.share_out([batch = std::exchange(batch_, {}), end = std::exchange(end_, 0), file = file_, &sink = sink_] {
      BatchReader reader(file, end, sink);
      for (const Extent& extent : batch) {
        if (const Result<> read = reader.read(extent); !read)
          sink.report(about_tensor(read.error(), extent.name, file));
      }
    });
  }

 private:
  void append(Extent extent) {
    end_ = std::max(end_, extent.start_in_file() + extent.bytes_in_file());
    batch_.push_back(std::move(extent));
    if (end_ - batch_.front().start_in_file() >= sink_.task_bytes()) hand_over();
  }

  const storage::File& file_;
  ValueSink& sink_;
  std::vector<Extent> batch_;
  std::int64_t end_ = 0;
};

}  // namespace

void read_tensors(const storage::File& file, std::vector<StoredTensor> tensors, ValueSink& sink, std::size_t calls) {
  keep_sampled_tensors(tensors, sink, &StoredTensor::keys);
  std::vector<Extent> extents;
  for (const StoredTensor& stored : tensors) {
    Result<std::optional<Extent>> extent = extent_of(stored, file.size(), sink);
    if (!extent) {
      sink.report(about_tensor(extent.error(), joined(stored.keys, "/"), file));
    } else if (*extent) {
      extents.push_back(std::move(**extent));
    }
  }
  if (const std::optional<SampleSize> size = sink.sample_size()) {
    extents = sample_of(extents, {size->windows / calls, size->window_bytes});
  }
  std::ranges::sort(extents, {}, &Extent::start_in_file);
  Batcher batcher(file, sink);
  for (Extent& extent : extents) batcher.add(std::move(extent));
  batcher.hand_over();
}

void add_tensor(std::span<const std::string_view> keys, std::string_view dtype, model::Shape shape,
                std::string_view bytes, ValueSink& sink) {
  const values::Element element = values::element_of(dtype);
  const Amount count = model::element_count(shape);
  if (element.encoding == values::Encoding::opaque || times(count, element.bytes) != std::ssize(bytes)) return;
  values::Tensor* tensor = sink.tensor(keys, {std::string(dtype), {shape.begin(), shape.end()}});
  if (tensor == nullptr) return;
  values::BlockWriter writer(*tensor, {.axes = {{*count, *count, 1}}});
  writer.write(bytes);
  writer.finish();
}

}  // namespace ckptdb::formats
