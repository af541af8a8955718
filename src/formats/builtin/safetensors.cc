// A `.safetensors` file, or a sharded set of them.
#include <fmt/format.h>

#include <array>
#include <atomic>
#include <map>
#include <mutex>

#include "decode/safetensors/header.h"
#include "formats/builtin/registry.h"
#include "formats/file_names.h"
#include "formats/item_builder.h"
#include "formats/shard_names.h"
#include "formats/shard_set.h"
#include "formats/stored_tensors.h"
#include "util/limits.h"
#include "util/location.h"
#include "util/text.h"

namespace ckptdb::safetensors {
namespace {

using formats::Likelihood;

constexpr std::string_view kExtension = ".safetensors";

bool has_extension(std::string_view name) { return name.ends_with(kExtension) || name.ends_with(".sft"); }

Likelihood likelihood_of(std::string_view name) {
  if (!has_extension(name)) return Likelihood::none;
  return formats::is_named_for_weights(name) ? Likelihood::likely : Likelihood::possible;
}

// The safetensors library loads a file only if its tensors fill it exactly.
Result<> check_size(const storage::File& file, const Header& header) {
  if (file.size() < header.file_bytes) return file.require_bytes(header.file_bytes);
  if (file.size() == header.file_bytes) return {};
  return fail(Cause::corrupt,
              fmt::format("The file has {} bytes, but its last tensor ends at {}", file.size(), header.file_bytes),
              file.location());
}

formats::FileLeaves leaves_of(const Result<Buffer>& text, const storage::File& file) {
  formats::FileLeaves leaves;
  Result<Header> header = text ? parse_header(*text) : fail(text.error());
  if (!header) {
    leaves.stop_at(header.error(), file);
    return leaves;
  }
  if (const Result<> whole = check_size(file, *header); !whole) leaves.health.add(whole.error());
  leaves.custom_metadata = std::move(header->metadata);
  leaves.tree.text = std::move(header->text);
  leaves.tree.leaves.reserve(header->tensors.size());
  leaves.stored_bytes.reserve(header->tensors.size());
  for (const Tensor& tensor : header->tensors) {
    const bool is_there = tensor.offset + tensor.bytes <= file.size();
    leaves.add(
        tensor.name,
        {.dtype = tensor.dtype, .shape = tensor.shape, .packed_bytes = tensor.is_packed ? tensor.bytes : Amount()},
        is_there ? tensor.bytes : Amount());
  }
  return leaves;
}

// All that is read of an item: its index if it has one, and the header of each file of tensors.
class Texts {
 public:
  explicit Texts(const formats::ItemPlace& place) : place_(place), files_(place.parts) {
    files_.push_back(*place.file);
    texts_.resize(files_.size());
    hashes_.resize(files_.size());
    for (const storage::File& file : files_) positions_.emplace(&file.entry(), positions_.size());
    storage::read_side_by_side(files_, [&](std::size_t i) { texts_[i] = read_text(i); });
    // Past the limit, the threads' order has decided which headers were read, so none is used.
    if (bytes_ > limits::kHeadersBytes) {
      for (Result<Buffer>& text : texts_) text = over_limit();
    }
    MemoryGate::admit(bytes_);
  }

  [[nodiscard]] std::size_t bytes() const { return bytes_; }

  // Equal for two items that differ only in their values. None if a file could not be read.
  [[nodiscard]] std::optional<Hash> identity() const {
    Hasher hasher;
    for (std::size_t i = 0; i < files_.size(); ++i) {
      if (!texts_[i]) return std::nullopt;
      hasher.add(files_[i].entry().name).add(files_[i].size()).add(hashes_[i]);
    }
    return hasher.finish();
  }

  // An index may name a file that the item has not claimed, which identity() does not cover.
  [[nodiscard]] bool cover_the_leaves() const { return !has_read_others_; }

  formats::FileLeaves leaves() {
    const auto read_leaves = [&](const storage::File& file) {
      if (const auto own = positions_.find(&file.entry()); own != positions_.end())
        return leaves_of(texts_[own->second], file);
      has_read_others_ = true;
      return leaves_of(formats::parse_file(file, read_header_text), file);
    };
    return formats::read_file_or_shards(place_, read_leaves, &texts_.back());
  }

 private:
  [[nodiscard]] tl::unexpected<Error> over_limit() const {
    return fail(Cause::limit, "The headers of its shards are over the limit of 1 GiB", place_.location());
  }

  Result<Buffer> read_text(std::size_t i) {
    const storage::File& file = files_[i];
    if (bytes_ > limits::kHeadersBytes) return over_limit();
    const bool is_index = i + 1 == files_.size() && formats::is_shard_index(place_);
    Buffer text = CKPTDB_TRY(is_index ? formats::read_index_text(file) : formats::parse_file(file, read_header_text));
    bytes_ += text.size();
    hashes_[i] = hash_of(text.view());
    return text;
  }

  const formats::ItemPlace& place_;
  std::vector<storage::File> files_;  // The item's own file comes last.
  std::vector<Result<Buffer>> texts_;
  std::vector<Hash> hashes_;
  std::map<const storage::Entry*, std::size_t> positions_;
  std::atomic<std::size_t> bytes_ = 0;
  std::atomic<bool> has_read_others_ = false;
};

Result<bool> holds_model(RangedReader& file, std::string_view name) {
  const std::string_view head = CKPTDB_TRY(file.up_to(0, 16));
  if (!has_extension(name) && !starts_like_header(head)) return false;
  const Header header = CKPTDB_TRY(read_header(file));
  std::vector<std::string_view> keys;
  std::vector<model::Shape> shapes;
  for (const Tensor& tensor : header.tensors) {
    keys.push_back(tensor.name);
    shapes.push_back(tensor.shape);
  }
  return formats::keys_show_model(name, keys, [&] { return formats::are_columns(shapes); });
}

std::vector<formats::StoredTensor> stored_tensors_of(const Header& header) {
  std::vector<formats::StoredTensor> stored;
  for (const Tensor& tensor : header.tensors) {
    stored.push_back({.keys = {&tensor.name, 1},
                      .dtype = tensor.dtype.value_or(""),
                      .shape = tensor.shape,
                      .offset = tensor.offset,
                      .packed_bytes = tensor.is_packed ? tensor.bytes : Amount()});
  }
  return stored;
}

class SafetensorsFormat final : public formats::FileFormat {
 public:
  [[nodiscard]] std::string_view id() const override { return "safetensors"; }
  [[nodiscard]] std::uint32_t version() const override { return 2; }

  [[nodiscard]] bool is_own_file(std::string_view name) const override {
    return formats::is_pretrained_file(name) || formats::whole_of_index(name);
  }

  void claim_files(formats::Claimer& claimer) const override {
    formats::claim_shard_sets(claimer, kExtension);
    for (const storage::Entry& file : claimer.directory().files()) {
      if (!has_extension(file.name) || !claimer.is_free(file)) continue;
      const bool needs_no_look =
          formats::is_pretrained_file(file.name) || (file.size == 0 && !formats::names_sample(file.name));
      if (needs_no_look) claimer.claim(file.name);
    }
    claimer.claim_series(likelihood_of, formats::counting_damage(holds_model));
  }

  [[nodiscard]] Likelihood likelihood(std::string_view name) const override { return likelihood_of(name); }

  // The extension has no other use, so a file that does not parse is damaged, unless it is named like a sample.
  [[nodiscard]] Result<bool> is_item_file(const storage::File& file) const override {
    const std::string_view name = name_of(file.location());
    const bool counts_if_damaged = has_extension(name) && !formats::names_sample(name);
    return formats::judge_file(file, counts_if_damaged ? Likelihood::likely : Likelihood::possible, holds_model);
  }

  [[nodiscard]] bool may_have_parts(std::string_view name) const override {
    return formats::is_in_shard_set(name, kExtension);
  }

  [[nodiscard]] std::string_view stem(std::string_view name) const override {
    return name.substr(0, name.ends_with(".sft") ? name.rfind('.') : name.find(kExtension));
  }

  formats::Reading read(const formats::ItemPlace& place, const model::ItemHints& hints) override {
    return with_scalars(read_headers(place, hints), [&](formats::ValueSink& sink) { read_values(place, sink); });
  }

  void read_values(const formats::ItemPlace& place, formats::ValueSink& sink) const override {
    for (const storage::File& file : formats::data_files(place)) {
      const Result<Header> header = formats::parse_file(file, read_header);
      if (!header) return sink.report(header.error());
      formats::read_tensors(file, stored_tensors_of(*header), sink);
    }
  }

 private:
  // The steps of a run have the same headers, so those of a large model are parsed and checked once.
  formats::Reading read_headers(const formats::ItemPlace& place, const model::ItemHints& hints) {
    Texts texts(place);
    std::optional<Hash> key = texts.bytes() >= kLeastCachedBytes ? texts.identity() : std::nullopt;
    if (key) key = Hasher().add(*key).add(formats::key_of_run(place, hints)).finish();
    if (!key) return builder_.build(texts.leaves(), place, hints);

    // One thread parses the headers while the others wait. Those may hold the gate's slots, so it takes a pass.
    const MemoryGate::Pass pass;
    std::unique_lock turn(turns_[key->low % turns_.size()]);
    if (const std::shared_ptr<const formats::Reading> known = readings_.find(*key)) {
      turn.unlock();
      return *known;
    }
    formats::Reading reading = builder_.build(texts.leaves(), place, hints);
    // A problem names its own file, so only a reading without one can stand for another step's.
    if (texts.cover_the_leaves() && reading.item.tree && reading.health.problems.empty())
      readings_.add(*key, std::make_shared<const formats::Reading>(reading), reading.item.tree->memory_bytes());
    return reading;
  }

  static constexpr std::size_t kLeastCachedBytes = 128 * limits::kKiB;

  formats::ItemBuilder builder_{"safetensors", normalise::KeyStyle::dotted};
  Cache<formats::Reading> readings_{48 * limits::kMiB};
  std::array<std::mutex, 256> turns_;
};

}  // namespace

}  // namespace ckptdb::safetensors

std::unique_ptr<ckptdb::formats::Format> ckptdb::formats::make_safetensors() {
  return std::make_unique<safetensors::SafetensorsFormat>();
}
