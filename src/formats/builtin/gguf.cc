// A `.gguf` file as llama.cpp reads it, or a split set of them.
#include <fmt/format.h>

#include <mutex>

#include "decode/gguf/header.h"
#include "formats/builtin/registry.h"
#include "formats/file_names.h"
#include "formats/item_builder.h"
#include "formats/json_file.h"
#include "formats/shard_names.h"
#include "formats/shard_set.h"
#include "formats/stored_tensors.h"
#include "util/location.h"
#include "util/text.h"

namespace ckptdb::gguf {
namespace {

using formats::Likelihood;

constexpr std::string_view kExtension = ".gguf";

Amount packed_bytes_of(const Tensor& tensor) {
  return tensor.type != nullptr && tensor.type->block_elements > 1 ? tensor.bytes : std::nullopt;
}

formats::FileLeaves leaves_of(Header header, const storage::File& file) {
  formats::FileLeaves leaves;
  if (file.size() < header.least_file_bytes) leaves.health.add(file.require_bytes(header.least_file_bytes).error());
  leaves.custom_metadata = formats::redacted_json(header.settings);
  leaves.tree.text = std::move(header.text);
  for (const Tensor& tensor : header.tensors) {
    leaves.add(tensor.name,
               {.dtype = tensor.type != nullptr ? tensor.type->name : model::Text(),
                .shape = tensor.shape,
                .packed_bytes = packed_bytes_of(tensor)},
               tensor.bytes <= file.size() - tensor.offset ? tensor.bytes : std::nullopt);
  }
  return leaves;
}

// Each file of a split set records the set's tensor count, which exposes a renamed file or one from another set.
formats::FileLeaves read_parts(const formats::ItemPlace& place) {
  Amount promised;
  std::mutex mutex;
  formats::FileLeaves all = formats::read_file_or_shards(place, [&](const storage::File& file) {
    Result<Header> header = formats::parse_file(file, read_header);
    if (!header) {
      formats::FileLeaves none;
      none.stop_at(header.error(), file);
      return none;
    }
    if (const std::scoped_lock lock(mutex); header->split_count > 1)
      promised = std::max(promised, header->split_tensor_count);
    return leaves_of(std::move(*header), file);
  });
  if (const auto found = static_cast<std::int64_t>(all.tree.leaves.size()); !all.is_partial && promised > found) {
    all.stop_at({Cause::missing, fmt::format("It has {} of the {} tensors of a split model", found, *promised)},
                *place.file);
  }
  return all;
}

std::vector<formats::StoredTensor> stored_tensors_of(const Header& header) {
  std::vector<formats::StoredTensor> stored;
  for (const Tensor& tensor : header.tensors) {
    if (tensor.type == nullptr) continue;
    stored.push_back({.keys = {&tensor.name, 1},
                      .dtype = tensor.type->name,
                      .shape = tensor.shape,
                      .offset = tensor.offset,
                      .packed_bytes = packed_bytes_of(tensor)});
  }
  return stored;
}

// A file with no tensors is a vocabulary, or the first of several parts.
Result<bool> holds_model(RangedReader& file, std::string_view name) {
  return CKPTDB_TRY(read_tensor_count(file)) > 0 || formats::parse_shard_name(name);
}

class GgufFormat final : public formats::FileFormat {
 public:
  [[nodiscard]] std::string_view id() const override { return "gguf"; }
  [[nodiscard]] std::uint32_t version() const override { return 2; }

  void claim_files(formats::Claimer& claimer) const override {
    formats::claim_shard_sets(claimer, kExtension);
    FileFormat::claim_files(claimer);
  }

  // An importance matrix holds statistics for a quantiser, and no weights.
  [[nodiscard]] Likelihood likelihood(std::string_view name) const override {
    const bool is_model =
        name.ends_with(kExtension) && !name.starts_with("imatrix") && !name.ends_with(".imatrix.gguf");
    return is_model ? Likelihood::likely : Likelihood::none;
  }

  [[nodiscard]] Result<bool> is_item_file(const storage::File& file) const override {
    return formats::judge_file(file, likelihood(name_of(file.location())), holds_model);
  }

  [[nodiscard]] bool may_have_parts(std::string_view name) const override {
    return formats::is_in_shard_set(name, kExtension);
  }

  [[nodiscard]] std::string_view stem(std::string_view name) const override {
    return name.substr(0, name.rfind(kExtension));
  }

  formats::Reading read(const formats::ItemPlace& place, const model::ItemHints& hints) override {
    return builder_.build(read_parts(place), place, hints);
  }

  void read_values(const formats::ItemPlace& place, formats::ValueSink& sink) const override {
    for (const storage::File& file : formats::data_files(place)) {
      const Result<Header> header = formats::parse_file(file, read_header);
      if (!header) return sink.report(header.error());
      formats::read_tensors(file, stored_tensors_of(*header), sink);
    }
  }

 private:
  formats::ItemBuilder builder_{"gguf", normalise::KeyStyle::dotted};
};

}  // namespace

}  // namespace ckptdb::gguf

std::unique_ptr<ckptdb::formats::Format> ckptdb::formats::make_gguf() { return std::make_unique<gguf::GgufFormat>(); }
