#include "decode/dcp/metadata.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <unordered_map>

#include "decode/pickle/reader.h"
#include "decode/pickle/values.h"
#include "util/limits.h"
#include "util/text.h"

namespace ckptdb::dcp {
namespace {

using pickle::Kind;
using pickle::Value;

tl::unexpected<Error> bad_metadata(std::string_view why) {
  return fail(Cause::corrupt, fmt::format("The metadata is malformed: {}", why));
}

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

class MetadataReader {
 public:
  explicit MetadataReader(Metadata& metadata) : metadata_(metadata) {
    for (const Tensor& tensor : metadata.tensors) tensors_.emplace(tensor.name, tensors_.size());
    for (const std::string_view file : metadata.files) files_.emplace(file, files_.size());
  }

  Result<> read(Value root) {
    const Value entries = attributes(root)["state_dict_metadata"].entries();
    const Value pieces = attributes(root)["storage_data"].entries();
    if (!entries.exists()) return bad_metadata("it has no `state_dict_metadata`");
    if (!pieces.exists()) return fail(Cause::unsupported, "The metadata does not say which files hold the data");
    for (std::size_t i = 0; i < entries.entry_count(); ++i) CKPTDB_TRY(add_entry(entries.key(i), entries.value(i)));
    for (std::size_t i = 0; i < pieces.entry_count(); ++i) CKPTDB_TRY(add_piece(pieces.key(i), pieces.value(i)));
    name_slots();
    if (without_pieces_.empty()) return {};
    const std::string_view name = metadata_.tensors[*without_pieces_.begin()].name;
    return fail(Cause::missing, fmt::format("No file holds the tensor {}", name));
  }

 private:
  [[nodiscard]] Result<> within_limits() const {
    if (metadata_.tensors.size() < limits::kLeaves && metadata_.text.bytes() < limits::kLeafKeyBytes) return {};
    return fail(Cause::limit, "The tree has more leaves, or longer names, than the limits allow");
  }

  Result<> add_entry(Value key, Value entry) {
    CKPTDB_TRY(within_limits());
    const model::Text name = pickle::as_key(key, metadata_.text);
    if (!name) return fail(Cause::limit, "A tensor's name is not text, or is over the limit of 1 KiB");
    const std::size_t groups = name->find("param_groups");
    if (groups != std::string_view::npos && optimizers_.size() < kMostOptimizers) {
      optimizers_.insert(name->substr(0, groups));
    }
    if (entry.callable().name() != "TensorStorageMetadata") return {};

    const Value fields = attributes(entry);
    const std::optional<model::Shape> shape = pickle::as_shape(fields["size"], metadata_.text);
    if (!shape) return bad_metadata(fmt::format("the tensor {} has no shape", *name));
    const auto [found, is_new] = tensors_.emplace(*name, metadata_.tensors.size());
    if (is_new) metadata_.tensors.push_back({*name, dtype_of(fields["properties"], metadata_.text), *shape});
    if (fields["chunks"].size() > 0 && model::element_count(*shape) != 0) without_pieces_.insert(found->second);
    for (std::size_t i = 0; i < fields["chunks"].size(); ++i)
      CKPTDB_TRY(add_chunk(found->second, attributes(fields["chunks"].at(i))));
    return {};
  }

  Result<> add_chunk(std::uint32_t tensor, Value chunk) {
    if (++chunk_count_ > limits::kStoreKeys)
      return fail(Cause::limit, "The metadata lists more chunks than the limit allows");
    if (chunk_count_ % 4096 == 0) shapes_ = Arena();
    Hasher hasher;
    for (const std::int64_t start : pickle::as_shape(chunk["offsets"], shapes_).value_or(model::Shape()))
      hasher.add(start);
    const std::optional<model::Shape> sizes = pickle::as_shape(chunk["sizes"], shapes_);
    const std::int64_t elements = (sizes ? model::element_count(*sizes) : std::nullopt).value_or(INT64_MAX);
    std::int64_t& covered = metadata_.tensors[tensor].covered_elements;
    if (elements > 0 && metadata_.chunks.insert(hasher.add(tensor).finish().low).second)
      covered = saturating_plus(covered, elements);
    return {};
  }

  Result<> add_piece(Value index, Value place) {
    CKPTDB_TRY(within_limits());
    const Value fields = attributes(place);
    const Value path = fields["relative_path"];
    const Amount offset = fields["offset"].integer();
    const Amount length = fields["length"].integer();
    if (!path.is_string()) return fail(Cause::unsupported, "The metadata does not say which files hold the data");
    if (offset < 0 || length < 0 || !plus(offset, length)) return bad_metadata("a piece has an impossible place");

    auto file = files_.find(path.text());
    if (file == files_.end()) {
      file = files_.emplace(metadata_.files.emplace_back(metadata_.text.keep(path.text())), files_.size()).first;
    }
    Piece piece{.file = file->second, .offset = *offset, .length = *length};
    piece.is_transformed = fields["transform_descriptors"].size() > 0;
    if (const auto tensor = tensors_.find(attributes(index)["fqn"].text()); tensor != tensors_.end()) {
      piece.tensor = tensor->second;
      piece.origin = pickle::as_shape(attributes(index)["offset"], metadata_.text).value_or(model::Shape());
      without_pieces_.erase(tensor->second);
    }
    metadata_.pieces.push_back(piece);
    return {};
  }

  // Beside `optimizer.param_groups` lies `optimizer.state.NAME.SLOT`, where NAME is a number or a weight's name.
  void name_slots() {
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

  static constexpr std::size_t kMostOptimizers = 64;

  Metadata& metadata_;
  Arena shapes_;
  std::size_t chunk_count_ = 0;
  std::unordered_map<std::string_view, std::uint32_t> tensors_;
  std::unordered_map<std::string_view, std::uint32_t> files_;
  std::set<std::uint32_t> without_pieces_;
  std::set<std::string_view> optimizers_;  // The prefixes of their keys.
};

}  // namespace

bool starts_like_metadata(std::string_view head) {
  constexpr std::size_t kReach = 128;
  return pickle::starts_like_pickle(head) && contains(head.substr(0, kReach), "torch.distributed.");
}

Result<> read_metadata(RangedReader& file, Metadata& metadata) {
  const pickle::Pickle saved = pickle::read_pickle(file);
  metadata.imports.add(saved);
  metadata.imports.all.add(model::Obstacle::format);
  if (saved.error) return fail(*saved.error);
  return MetadataReader(metadata).read(saved.document.root());
}

}  // namespace ckptdb::dcp
