#include "decode/dcp/metadata.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <utility>

#include "decode/pickle/reader.h"
#include "decode/pickle/values.h"
#include "util/hash.h"
#include "util/limits.h"
#include "util/memory_gate.h"
#include "util/text.h"

namespace ckptdb::dcp {
namespace {

using pickle::Kind;
using pickle::Value;

tl::unexpected<Error> bad_metadata(std::string_view why) {
  return fail(Cause::corrupt, fmt::format("The metadata is malformed: {}", why));
}

tl::unexpected<Error> no_places() {
  return fail(Cause::unsupported, "The metadata does not say which files hold the data");
}

tl::unexpected<Error> too_many_chunks() {
  return fail(Cause::limit, "The metadata lists more chunks than the limit allows");
}

tl::unexpected<Error> too_many_names() {
  return fail(Cause::limit, "The tree has more leaves, or longer names, than the limits allow");
}

constexpr std::string_view kTensorClass = "TensorStorageMetadata";

// The attributes of a dataclass. None has many, so a look-up never costs much.
Value attributes(Value object) {
  constexpr std::size_t kMostAttributes = 32;
  return object.state().entry_count() <= kMostAttributes ? object.state() : object.empty_tuple();
}

// The state of TensorProperties is a tuple that starts with the dtype, and in early releases a dict.
model::Text dtype_of(Value properties, Arena& text) {
  const Value state = attributes(properties);
  return pickle::torch_dtype(state.kind() == Kind::dict ? state["dtype"] : state.at(0), text);
}

bool is_a(Value object, std::string_view class_name) { return object.callable().name() == class_name; }

// Whether the fold has left no chunk or piece, and no tensor lacks a part. A gap then lies in something that is not
// read.
bool is_all_taken(Value root) {
  const Value entries = attributes(root)["state_dict_metadata"].entries();
  const Value pieces = attributes(root)["storage_data"].entries();
  Arena scratch;
  for (std::size_t i = 0; i < entries.entry_count(); ++i) {
    const Value fields = attributes(entries.value(i));
    if (entries.value(i).kind() != Kind::object || !entries.key(i).is_string()) return false;
    if (!is_a(entries.value(i), kTensorClass)) continue;
    if (fields["chunks"].kind() != Kind::list || fields["chunks"].size() > 0 ||
        !pickle::as_shape(fields["size"], scratch) || !dtype_of(fields["properties"], scratch))
      return false;
  }
  return entries.exists() && pieces.exists() && pieces.entry_count() == 0;
}

}  // namespace

// Numbers the names that pieces give, and keeps a total for each.
template <typename Total>
class Totals {
 public:
  struct Row {
    std::string_view name;
    Total total = 0;
  };
  std::vector<Row> rows;

  std::uint32_t number_of(std::string_view name) {
    if (last_ < rows.size() && rows[last_].name == name) return last_;
    if (const auto known = numbers_.find(name); known != numbers_.end()) return last_ = known->second;
    rows.push_back({text_.keep(name)});
    return last_ = numbers_.emplace(rows.back().name, numbers_.size()).first->second;
  }

  [[nodiscard]] bool is_within_limits() const {
    return rows.size() <= limits::kLeaves && text_.bytes() < limits::kLeafKeyBytes;
  }

 private:
  Arena text_;
  std::unordered_map<std::string_view, std::uint32_t> numbers_;
  std::uint32_t last_ = 0;  // Neighbouring pieces mostly share a tensor or a file.
};

// The chunks and the pieces of one file of metadata.
class MetadataReader::Places {
 public:
  explicit Places(MetadataReader& reader) : reader_(reader), chunk_count_(reader.chunk_count_) {}

  // As a pickle::Fold. What it leaves is read from the whole document, which then also reports any fault.
  bool take(const pickle::Members& members) {
    const std::size_t count = members.refs.size();
    const auto all_are = [&](std::string_view class_name, std::size_t stride) {
      for (std::size_t i = 0; i < count; i += stride) {
        if (!is_a(members[i], class_name)) return false;
      }
      return true;
    };
    const bool is_list = Value(members.document, members.container).kind() == Kind::list;
    // Megatron adds every rank's plan, which repeats the chunks.
    if (is_list && all_are("WriteItem", 1)) return true;
    if (is_list && all_are("ChunkStorageMetadata", 1)) {
      std::vector<Chunk>& chunks = lists_[members.container].chunks;
      chunks.reserve(count);
      for (std::size_t i = 0; i < count && outcome; ++i) outcome = add_chunk(members[i], chunks);
    } else if (!is_list && all_are("MetadataIndex", 2) && has_place(members[1]) &&
               dict_of_pieces.value_or(members.container) == members.container) {
      dict_of_pieces = members.container;
      for (std::size_t i = 0; i < count && outcome; i += 2) outcome = add_piece(members[i], members[i + 1]);
    } else {
      return false;
    }
    // A gap reads as None, which shows as a fault or a missing field. A kept piece has optional fields, where a gap
    // would not show.
    has_gaps |= members.follow_a_gap && (!outcome || lacks_field_ || (!is_list && reader_.keeps_pieces_));
    MemoryGate::admit(chunk_count_ * sizeof(Chunk) + pieces.size() * sizeof(Piece));
    return true;
  }

  [[gnu::flatten]] Result<> add_chunk(Value chunk, std::vector<Chunk>& chunks) {
    if (++chunk_count_ > limits::kStoreKeys) return too_many_chunks();
    if (chunk_count_ % 4096 == 0) shapes_ = Arena();
    const Value fields = attributes(chunk);
    const std::optional<model::Shape> origin = pickle::as_shape(fields["offsets"], shapes_);
    const std::optional<model::Shape> sizes = pickle::as_shape(fields["sizes"], shapes_);
    lacks_field_ |= !origin || !sizes;
    for (const std::int64_t start : origin.value_or(model::Shape())) hasher_.add(start);
    chunks.push_back({hasher_.finish().low, (sizes ? model::element_count(*sizes) : std::nullopt).value_or(INT64_MAX)});
    return {};
  }

  // Moves the chunks that were taken from a list to those of a tensor. Tied tensors may share one list.
  Result<> add_taken_chunks(pickle::Ref list, std::uint32_t tensor) {
    const auto found = lists_.find(list);
    if (found == lists_.end() || found->second.moved_to == tensor) return {};
    std::vector<Chunk>& own = reader_.chunks_[tensor];
    const std::optional<std::uint32_t> earlier = std::exchange(found->second.moved_to, tensor);
    if (!earlier && own.empty()) {
      own = std::move(found->second.chunks);
      return {};
    }
    const std::vector<Chunk> taken = earlier ? reader_.chunks_[*earlier] : std::move(found->second.chunks);
    if (earlier) chunk_count_ += taken.size();
    if (chunk_count_ > limits::kStoreKeys) return too_many_chunks();
    own.insert(own.end(), taken.begin(), taken.end());
    return {};
  }

  // The piece's `tensor` and `file` are numbers in `names` and `files` for now.
  Result<> add_piece(Value index, Value place) {
    if (++piece_count_ > limits::kStoreKeys) return too_many_chunks();
    if (!names.is_within_limits() || !files.is_within_limits()) return too_many_names();
    const Value fields = attributes(place);
    const Value path = fields["relative_path"];
    const Amount offset = fields["offset"].integer();
    const Amount length = fields["length"].integer();
    if (!path.is_string()) return no_places();
    if (offset < 0 || length < 0 || !plus(offset, length)) return bad_metadata("a piece has an impossible place");

    const Value tensor = attributes(index)["fqn"];
    lacks_field_ |= !tensor.is_string();
    const std::uint32_t name = names.number_of(tensor.text());
    const std::uint32_t file = files.number_of(path.text());
    names.rows[name].total = plus(names.rows[name].total, length);
    files.rows[file].total = std::max(files.rows[file].total, *offset + *length);
    if (!reader_.keeps_pieces_) return {};
    const auto origin = pickle::as_shape(attributes(index)["offset"], reader_.metadata_.origins);
    pieces.push_back(
        {name, origin.value_or(model::Shape()), file, *offset, *length, fields["transform_descriptors"].size() > 0});
    return {};
  }

  [[nodiscard]] std::size_t chunk_count() const { return chunk_count_; }

  std::optional<pickle::Ref> dict_of_pieces;
  Totals<Amount> names;        // The total is the bytes of the pieces.
  Totals<std::int64_t> files;  // The total is where the last piece ends.
  std::vector<Piece> pieces;
  Result<> outcome;       // The first fault in what was taken.
  bool has_gaps = false;  // What was taken may refer to a value that had been forgotten.

 private:
  struct List {
    std::vector<Chunk> chunks;
    std::optional<std::uint32_t> moved_to;
  };

  static bool has_place(Value place) { return attributes(place)["relative_path"].is_string(); }

  MetadataReader& reader_;
  std::unordered_map<pickle::Ref, List> lists_;
  std::size_t chunk_count_;
  std::size_t piece_count_ = 0;
  bool lacks_field_ = false;
  Arena shapes_;
  Hasher hasher_;
};

bool starts_like_metadata(std::string_view head) {
  constexpr std::size_t kReach = 128;
  return pickle::starts_like_pickle(head) && contains(head.substr(0, kReach), "torch.distributed.");
}

Result<> MetadataReader::add(RangedReader& file) {
  if (file.size() > kMostMetadataBytes) return fail(Cause::limit, "The metadata is over the limit of 8 GiB");
  std::optional<Places> places(*this);
  pickle::Pickle saved = pickle::read_pickle(file, 0, {.opcodes = kMostMetadataBytes},
                                             [&](const pickle::Members& members) { return places->take(members); });
  // A custom planner may share objects between chunks. The whole pickle must then be in memory.
  if (saved.has_gaps && (saved.error || places->has_gaps || !is_all_taken(saved.document.root()))) {
    places.emplace(*this);
    saved = {};
    saved = pickle::read_pickle(file);
  }
  metadata_.imports.add(saved);
  metadata_.imports.all.add(model::Obstacle::format);
  if (saved.error) return fail(*saved.error);
  return add_root(saved.document.root(), *places);
}

Result<> MetadataReader::within_limits() const {
  if (metadata_.tensors.size() < limits::kLeaves && metadata_.text.bytes() < limits::kLeafKeyBytes) return {};
  return too_many_names();
}

Result<> MetadataReader::add_root(Value root, Places& places) {
  const Value entries = attributes(root)["state_dict_metadata"].entries();
  const Value pieces = attributes(root)["storage_data"].entries();
  if (!entries.exists()) return bad_metadata("it has no `state_dict_metadata`");
  if (!pieces.exists() || places.dict_of_pieces.value_or(pieces.ref()) != pieces.ref()) return no_places();
  std::set<std::uint32_t> need_pieces;
  for (std::size_t i = 0; i < entries.entry_count(); ++i)
    CKPTDB_TRY(add_entry(entries.key(i), entries.value(i), places, need_pieces));
  chunk_count_ = places.chunk_count();
  CKPTDB_TRY(places.outcome);
  for (std::size_t i = 0; i < pieces.entry_count(); ++i) CKPTDB_TRY(places.add_piece(pieces.key(i), pieces.value(i)));
  add_places(places, need_pieces);
  if (need_pieces.empty()) return within_limits();
  return fail(Cause::missing, fmt::format("No file holds the tensor {}", metadata_.tensors[*need_pieces.begin()].name));
}

Result<> MetadataReader::add_entry(Value key, Value entry, Places& places, std::set<std::uint32_t>& need_pieces) {
  constexpr std::size_t kMostOptimizers = 64;
  CKPTDB_TRY(within_limits());
  // Every rank's file repeats the names, which are kept once.
  const auto known = key.is_string() ? tensors_.find(key.text()) : tensors_.end();
  const model::Text name = known != tensors_.end() && key.extent().length <= pickle::kKeptBytes
                               ? known->first
                               : pickle::as_key(key, metadata_.text);
  if (!name) return fail(Cause::limit, "A tensor's name is not text, or is over the limit of 1 KiB");
  const std::size_t groups = name->find("param_groups");
  if (groups != std::string_view::npos && optimizers_.size() < kMostOptimizers)
    optimizers_.insert(name->substr(0, groups));
  if (!is_a(entry, kTensorClass)) return {};

  const Value fields = attributes(entry);
  const std::optional<model::Shape> shape = pickle::as_shape(fields["size"], metadata_.text);
  if (!shape) return bad_metadata(fmt::format("the tensor {} has no shape", *name));
  const auto [found, is_new] = tensors_.emplace(*name, metadata_.tensors.size());
  if (is_new) {
    metadata_.tensors.push_back({*name, dtype_of(fields["properties"], metadata_.text), *shape});
    chunks_.emplace_back();
  }
  std::vector<Chunk>& chunks = chunks_[found->second];
  const std::size_t count_before = chunks.size();
  const Value list = fields["chunks"];
  CKPTDB_TRY(places.add_taken_chunks(list.ref(), found->second));
  for (std::size_t i = 0; i < list.size(); ++i) CKPTDB_TRY(places.add_chunk(list.at(i), chunks));
  if (chunks.size() > count_before && model::element_count(*shape) != 0) need_pieces.insert(found->second);
  return {};
}

void MetadataReader::add_places(Places& places, std::set<std::uint32_t>& need_pieces) {
  std::vector<std::optional<std::uint32_t>> tensor_by_name;
  for (const auto& [name, bytes] : places.names.rows) {
    const auto tensor = tensors_.find(name);
    tensor_by_name.push_back(tensor != tensors_.end() ? std::optional(tensor->second) : std::nullopt);
    if (tensor == tensors_.end()) continue;
    need_pieces.erase(tensor->second);
    Amount& stored_bytes = metadata_.tensors[tensor->second].stored_bytes;
    stored_bytes = plus(stored_bytes, bytes);
  }
  std::vector<std::uint32_t> file_by_path;
  for (const auto& [path, end] : places.files.rows) {
    auto file = files_.find(path);
    if (file == files_.end()) {
      metadata_.files.push_back({metadata_.text.keep(path)});
      file = files_.emplace(metadata_.files.back().path, files_.size()).first;
    }
    metadata_.files[file->second].end = std::max(metadata_.files[file->second].end, end);
    file_by_path.push_back(file->second);
  }
  for (Piece& piece : places.pieces) {
    piece.tensor = tensor_by_name[piece.tensor.value_or(0)];
    piece.file = file_by_path[piece.file];
  }
  if (metadata_.pieces.empty()) return metadata_.pieces.swap(places.pieces);
  metadata_.pieces.insert(metadata_.pieces.end(), places.pieces.begin(), places.pieces.end());
}

// Beside `optimizer.param_groups` lies `optimizer.state.NAME.SLOT`, where NAME is a number or a weight's name.
void MetadataReader::name_slots() {
  constexpr std::string_view kState = "state.";
  for (const std::string_view prefix : optimizers_) {
    for (Tensor& tensor : metadata_.tensors) {
      if (!tensor.name.starts_with(prefix) || !tensor.name.substr(prefix.size()).starts_with(kState)) continue;
      const std::string_view rest = tensor.name.substr(prefix.size() + kState.size());
      const std::size_t dot = rest.rfind('.');
      if (dot == std::string_view::npos) continue;
      tensor.slot = rest.substr(dot + 1);
      if (!all_digits(rest.substr(0, dot))) tensor.weight_name = rest.substr(0, dot);
    }
  }
}

Metadata MetadataReader::finish() && {
  name_slots();
  for (std::size_t i = 0; i < chunks_.size(); ++i) {
    std::vector<Chunk>& chunks = chunks_[i];
    std::erase_if(chunks, [](const Chunk& one) { return one.elements == 0; });
    std::ranges::sort(chunks, {}, &Chunk::origin);
    std::int64_t& covered = metadata_.tensors[i].covered_elements;
    for (const Chunk& one : std::span(chunks.begin(), std::ranges::unique(chunks, {}, &Chunk::origin).begin()))
      covered = saturating_plus(covered, one.elements);
  }
  return std::move(metadata_);
}

}  // namespace ckptdb::dcp
