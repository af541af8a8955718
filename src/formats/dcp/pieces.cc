#include "formats/dcp/pieces.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <memory>
#include <span>
#include <tuple>
#include <vector>

#include "decode/zip/member.h"
#include "formats/pickled/values.h"
#include "formats/tensor_file.h"
#include "util/spread.h"

namespace ckptdb::dcp {
namespace {

bool is_data_file(std::string_view name) { return kRankFiles.has(name) && !name.ends_with(kMetadataFile); }

bool is_ranks_metadata(std::string_view name) { return kRankFiles.has(name) && name.ends_with(kMetadataFile); }

Result<> read_metadata_file(const storage::File& file, MetadataReader& metadata) {
  RangedReader reader = CKPTDB_TRY(formats::open_reader(file, formats::Reach::all));
  return in_file(metadata.add(reader), file.location());
}

// Neighbouring pieces of one file, which one thread reads.
struct Batch {
  std::shared_ptr<const Metadata> metadata;
  storage::File file;
  std::span<const Piece> pieces;
};

// Locating a piece's bytes costs extra reads, so a sample takes one piece for every two windows that it may read.
void keep_sampled_pieces(Metadata& metadata, const formats::ValueSink& sink) {
  const std::optional<formats::SampleSize> sample = sink.sample_size();
  if (!sample) return;
  std::vector<bool> is_wanted;
  for (const Tensor& tensor : metadata.tensors) is_wanted.push_back(sink.is_worth_sampling({&tensor.name, 1}));
  std::erase_if(metadata.pieces, [&](const Piece& piece) { return !piece.tensor || !is_wanted[*piece.tensor]; });
  std::ranges::stable_sort(metadata.pieces, {}, &Piece::tensor);
  keep_spread(metadata.pieces, (sample->windows + 1) / 2);
}

// Leaves out the files that are missing or cut short. `sink` is null if the pieces are only to be checked.
Result<std::vector<Batch>> plan_batches(storage::Directory& directory, const formats::ValueSink* sink) {
  constexpr std::int64_t kBatchBytes = std::int64_t{256} << 20;
  MetadataReader reader(MetadataReader::Pieces::keep);
  CKPTDB_TRY(read_all_metadata(directory, reader));
  const auto metadata = std::make_shared<Metadata>(std::move(reader).finish());
  if (sink != nullptr) keep_sampled_pieces(*metadata, *sink);
  std::ranges::sort(metadata->pieces, {}, [](const Piece& piece) { return std::tuple(piece.file, piece.offset); });

  std::vector<Batch> batches;
  for (std::span<const Piece> rest = metadata->pieces; !rest.empty();) {
    const auto is_beyond = [&](const Piece& piece) {
      return piece.file != rest.front().file || piece.offset - rest.front().offset > kBatchBytes;
    };
    const std::span<const Piece> pieces(rest.begin(), std::ranges::find_if(rest, is_beyond));
    rest = rest.subspan(pieces.size());
    const Result<storage::File> file = directory.find(metadata->files[pieces.front().file].path);
    if (file && pieces.back().offset + pieces.back().length <= file->size())
      batches.push_back({metadata, *file, pieces});
  }
  return batches;
}

// A reader that sees one piece as a whole file.
RangedReader reader_of(RangedReader& file, const Piece& piece, RangedReader::ReadAhead read_ahead) {
  const auto fetch = [&file, start = piece.offset](std::int64_t offset, std::int64_t length) -> Result<Buffer> {
    return Buffer(CKPTDB_TRY(file.read(start + offset, length)));
  };
  return {piece.length, fetch, read_ahead};
}

void for_each_piece(const Batch& batch, formats::Reach reach, formats::DataCheck& check,
                    const std::function<Result<>(RangedReader&, const Piece&)>& read) {
  Result<RangedReader> file = formats::open_reader(batch.file, reach);
  if (!file) return check.report(file.error());
  for (const Piece& piece : batch.pieces) {
    Result<> result =
        piece.is_transformed ? fail(Cause::unsupported, "It is compressed by an extension") : read(*file, piece);
    if (result) continue;
    Error error = std::move(result.error());
    const bool is_storage_fault = !error.location.empty();
    if (!is_storage_fault) {
      const std::string_view name = piece.tensor ? batch.metadata->tensors[*piece.tensor].name : "a plain value";
      error = {error.cause == Cause::unsupported ? error.cause : Cause::corrupt,
               fmt::format("{}, in the piece of {} at byte {}", error.message, name, piece.offset),
               batch.file.location()};
    }
    check.report(error);
    if (is_storage_fault) return;
  }
}

Result<> check_piece(RangedReader& file, const Piece& piece, formats::DataCheck& check) {
  RangedReader reader = reader_of(file, piece, {4096, 1 << 20});
  // A custom planner may write a non-tensor value in any format.
  if (!piece.tensor && !zip::starts_like_zip(CKPTDB_TRY(reader.up_to(0, torch::kSignatureBytes)))) return {};
  const zip::Directory directory = CKPTDB_TRY(zip::read_directory(reader));
  for (const zip::Member& member : directory.members) {
    CKPTDB_TRY(zip::stream_member(reader, member, [](std::string_view /*bytes*/) { return Result<>(); }));
  }
  check.count_bytes(piece.length);
  check.count_chunks(1);
  return {};
}

// The views in the result are kept in `text`.
Result<formats::StoredTensor> locate_chunk(RangedReader& file, const Piece& piece, const Tensor& whole, Arena& text) {
  RangedReader reader = reader_of(file, piece, {1024, 1024});
  const torch::Archive archive = torch::read_archive(reader);
  const pickle::Contents& contents = archive.contents;
  if (contents.error || contents.damage) return fail(contents.error ? *contents.error : *contents.damage);
  if (contents.tensors.size() != 1 || !contents.tensors[0].is_strided || contents.tensors[0].dtype != whole.dtype ||
      contents.tensors[0].shape->size() != whole.shape.size()) {
    return fail(Cause::unsupported, "It is not one plain chunk of the tensor");
  }
  const bool is_big_endian = CKPTDB_TRY(torch::read_byte_order(reader, archive));
  formats::StoredTensor chunk = CKPTDB_TRY(pickled::locate(reader, archive, contents.tensors[0], is_big_endian));
  std::int64_t& start = chunk.deflated ? chunk.deflated->offset : chunk.offset;
  start = saturating_plus(start, piece.offset);
  chunk.box = {piece.origin, text.keep(chunk.shape)};
  chunk.strides = text.keep(chunk.strides);
  chunk.keys = {&whole.name, 1};
  chunk.dtype = whole.dtype.value_or("");
  chunk.shape = whole.shape;
  return chunk;
}

void read_batch_values(const Batch& batch, std::size_t batch_count, formats::ValueSink& sink) {
  Arena text;
  std::vector<formats::StoredTensor> chunks;
  for_each_piece(batch, formats::Reach::scattered, sink, [&](RangedReader& file, const Piece& piece) -> Result<> {
    if (piece.tensor)
      chunks.push_back(CKPTDB_TRY(locate_chunk(file, piece, batch.metadata->tensors[*piece.tensor], text)));
    return {};
  });
  formats::read_tensors(batch.file, std::move(chunks), sink, batch_count);
}

}  // namespace

bool is_finished(const storage::Directory& directory) {
  return directory.has(kMetadataFile) || std::ranges::all_of(directory.files(), [&](const storage::Entry& file) {
           const std::string_view rank = std::string_view(file.name).substr(0, file.name.rfind('_'));
           return !is_data_file(file.name) || directory.has(fmt::format("{}{}", rank, kMetadataFile));
         });
}

Result<> read_all_metadata(storage::Directory& directory, MetadataReader& metadata) {
  if (directory.has(kMetadataFile)) return read_metadata_file(CKPTDB_TRY(directory.find(kMetadataFile)), metadata);
  for (const storage::Entry& file : directory.files()) {
    if (is_ranks_metadata(file.name)) CKPTDB_TRY(read_metadata_file(directory.handle(file), metadata));
  }
  return {};
}

void check_pieces(storage::Directory& directory, formats::DataCheck& check) {
  const Result<std::vector<Batch>> batches = plan_batches(directory, nullptr);
  if (!batches) {
    if (model::is_storage_fault(batches.error().cause)) check.report(batches.error());
    return;
  }
  for (const Batch& batch : *batches) {
    check.share_out([batch, &check] {
      for_each_piece(batch, formats::Reach::all, check,
                     [&](RangedReader& file, const Piece& piece) { return check_piece(file, piece, check); });
    });
  }
}

void read_piece_values(storage::Directory& directory, formats::ValueSink& sink) {
  const Result<std::vector<Batch>> batches = plan_batches(directory, &sink);
  if (!batches) return sink.report(batches.error());
  for (const Batch& batch : *batches) {
    sink.share_out([batch, count = batches->size(), &sink] { read_batch_values(batch, count, sink); });
  }
}

}  // namespace ckptdb::dcp
