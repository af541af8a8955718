#include "formats/keras/keras.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "decode/values/tensor.h"
#include "decode/zip/member.h"
#include "formats/file_names.h"
#include "formats/item_builder.h"
#include "formats/keras/shards.h"
#include "formats/shard_names.h"
#include "formats/shard_set.h"
#include "formats/stored_tensors.h"
#include "model/words.h"
#include "util/location.h"
#include "util/spread.h"
#include "util/text.h"
#include "util/utf8.h"

namespace ckptdb::keras {
namespace {

using formats::Likelihood;
using formats::StoredTensor;

// Transformers shards its files as it does those of other formats.
constexpr std::string_view kHubExtension = ".h5";

Likelihood likelihood_of(std::string_view name) {
  if (is_weights_index(name)) return Likelihood::possible;
  if (has_own_extension(name)) return Likelihood::likely;
  if (name.empty() || !(contains(name, ".h") || contains(name, ".H") || contains(name, ".keras.")))
    return Likelihood::none;
  const std::string lower = lowercase(name);
  if (words::kHdf5File.has(lower))
    return formats::is_named_for_weights(name) ? Likelihood::likely : Likelihood::possible;
  return words::kKerasBackup.has(lower) ? Likelihood::possible : Likelihood::none;
}

Result<bool> holds_index(RangedReader& file, std::string_view /*name*/) {
  constexpr std::int64_t kHeadBytes = 4096;
  const std::string_view head = CKPTDB_TRY(file.up_to(0, kHeadBytes));
  return contains(head, "\"weight_map\"") && contains(head, ".weights.h5\"");
}

std::span<const std::string_view> keys_of(const Variable& variable, Arena& text) {
  return text.keep(split(text.keep(escape_bytes(variable.path)), '/'));
}

// Keras 3 would load weights through a link, which ckptdb does not follow.
Result<> check_numbered(std::span<const WeightsFile> files) {
  bool has_layer = false;
  for (const WeightsFile& file : files) {
    for (const auto& [path, object] : file.objects) {
      if (!object.links.empty()) return hdf5::not_read("a link among its weights");
      has_layer |= path.ends_with(kVariables);
    }
  }
  return has_layer ? Result<>() : fail(Cause::missing, "The file holds no layer");
}

Result<> check_storage(const Variable& variable) {
  const hdf5::Dataset& dataset = *variable.dataset;
  if (dataset.offset || dataset.bytes == 0 || (variable.role == model::Role::other && variable.name.empty())) return {};
  const std::string path = escape_bytes(variable.path);
  if (dataset.obstacle.empty()) return fail(Cause::missing, fmt::format("The variable {} was never written", path));
  return fail(Cause::unsupported,
              fmt::format("The variable {} {}, which ckptdb does not read", path, dataset.obstacle));
}

// Lists the variables of files that together hold one model.
class LeafLister {
 public:
  explicit LeafLister(std::vector<storage::File> files) : files_(std::move(files)) {}

  // `index` is Keras's index of these files, if they have one.
  formats::FileLeaves list(const model::ItemHints& hints, const storage::File* index = nullptr) && {
    for (const storage::File& file : files_) {
      Result<WeightsFile> weights = open_weights(file);
      if (!weights) {
        leaves_.stop_at(weights.error(), file);
        return std::move(leaves_);
      }
      if (weights->damage) leaves_.health.add(*weights->damage);
      // Each reader holds a descriptor, and there may be many shards.
      if (!opened_.empty()) weights->reader.reset();
      opened_.push_back(std::move(*weights));
    }
    variables_.all = list_variables(opened_);
    if (const Result<> named = name_variables(index); !named)
      leaves_.stop_at(named.error(), index != nullptr ? *index : files_.front());
    mark_repeated_submodels(variables_.all);
    leaves_.is_partial |= variables_.is_count_unknown;
    leaves_.has_unlisted_values = opened_.front().has_config();
    leaves_.custom_metadata = std::move(opened_.front().metadata);
    for (Variable& variable : variables_.all) {
      if (hints.role && variable.role == model::Role::param) variable.role = *hints.role;
      add(variable);
      if (hints.wants_scalars && variable.slot == kIterations) read_count(variable);
    }
    return std::move(leaves_);
  }

 private:
  Result<> name_variables(const storage::File* index) {
    if (opened_.size() == 1 && is_legacy(opened_.front())) return name_listed(opened_.front(), variables_);
    name_numbered(opened_, variables_);
    if (index != nullptr) CKPTDB_TRY(check_against_index(*index, opened_, variables_.all));
    return check_numbered(opened_);
  }

  void add(const Variable& variable) {
    Arena& text = leaves_.tree.text;
    const auto kept = [&](const std::string& name) {
      return name.empty() ? model::Text() : text.keep(escape_bytes(name));
    };
    const model::StatedRole stated{variable.role, kept(variable.name), kept(variable.slot)};
    const hdf5::Dataset& dataset = *variable.dataset;
    model::RawLeaf leaf{.keys = keys_of(variable, text), .stated = text.keep(std::span(&stated, 1)).data()};
    if (dataset.is_text) {
      leaf.kind = model::LeafKind::string;
    } else {
      leaf.dtype = variable.dtype;
      leaf.shape = text.keep(dataset.shape);
      if (!variable.dtype) leaf.packed_bytes = dataset.bytes;
    }
    leaves_.tree.leaves.push_back(leaf);
    leaves_.stored_bytes.push_back(dataset.obstacle.empty() ? Amount(dataset.bytes) : std::nullopt);
    if (leaves_.health.status != model::Status::complete) return;
    if (const Result<> stored = in_file(check_storage(variable), files_[variable.file].location()); !stored)
      leaves_.health.add(stored.error());
  }

  // Variables have only numbers, so the generic search for counters would not find this one.
  void read_count(const Variable& count) {
    constexpr std::size_t kMostCounts = 4;
    const hdf5::Dataset& dataset = *count.dataset;
    if (!count.is_count() || !dataset.offset || dataset.is_big_endian || leaves_.tree.scalars.size() == kMostCounts ||
        leaves_.health.status != model::Status::complete) {
      return;
    }
    std::optional<RangedReader>& reader = opened_[count.file].reader;
    const auto copy = [](std::string_view view) { return Buffer(view); };
    const Result<Buffer> bytes = reader ? reader->read(*dataset.offset, dataset.bytes).map(copy)
                                        : files_[count.file].read(*dataset.offset, dataset.bytes);
    if (!bytes) return leaves_.stop_at(bytes.error(), files_[count.file]);
    const auto updates = static_cast<std::int64_t>(ByteCursor(bytes->view()).little_endian(dataset.bytes));
    leaves_.tree.scalars.push_back({{"optimizer", "count"}, static_cast<double>(updates)});
  }

  std::vector<storage::File> files_;
  std::vector<WeightsFile> opened_;
  Variables variables_;
  formats::FileLeaves leaves_;
};

Result<std::vector<storage::File>> data_files_of(const formats::ItemPlace& place) {
  return is_weights_index(place.location()) ? shards_of(place) : formats::data_files(place);
}

formats::FileLeaves read_leaves(const formats::ItemPlace& place, const model::ItemHints& hints) {
  const std::string_view name = name_of(place.location());
  if (!is_weights_index(name) && !is_named_like_shard(name)) {
    return formats::read_file_or_shards(place,
                                        [&](const storage::File& file) { return LeafLister({file}).list(hints); });
  }
  Result<std::vector<storage::File>> files = data_files_of(place);
  formats::FileLeaves leaves;
  if (!files) {
    leaves.stop_at(files.error(), *place.file);
    return leaves;
  }
  leaves = LeafLister(std::move(*files)).list(hints, is_weights_index(name) ? &*place.file : nullptr);
  if (is_weights_index(name)) return leaves;
  const Result<bool> is_orphan =
      place.parts.empty() ? formats::judge_file(*place.file, Likelihood::possible, is_later_shard) : true;
  if (!is_orphan) leaves.stop_at(is_orphan.error(), *place.file);
  if (is_orphan.value_or(false))
    leaves.stop_at({Cause::missing, "It is a shard whose `.weights.json` is missing"}, *place.file);
  return leaves;
}

// Gives the tensors of a zip's member their values as the member streams by, so that one reading checks its CRC too.
class MemberScrubber {
 public:
  // Returns false unless the sink wants every tensor, since the rest would be read in vain.
  bool plan(const std::vector<StoredTensor>& tensors, std::int64_t member_start, formats::ValueSink& sink) {
    for (const StoredTensor& one : tensors) {
      values::Tensor* tensor = sink.tensor(one.keys, {std::string(one.dtype), {one.shape.begin(), one.shape.end()}});
      if (tensor == nullptr) return false;
      const std::int64_t count = model::element_count(one.shape).value_or(0);
      const std::int64_t start = one.offset - member_start;
      if (count > 0)
        waiting_.push_back({tensor, start, start + count * tensor->element().bytes, count, one.is_big_endian});
    }
    std::ranges::sort(waiting_, {}, &Extent::start);
    return std::ranges::adjacent_find(waiting_, [](auto& a, auto& b) { return a.end > b.start; }) == waiting_.end();
  }

  Result<> read(const storage::File& file, const zip::Member& member, formats::ValueSink& sink) {
    RangedReader reader = CKPTDB_TRY(formats::open_reader(file, formats::Reach::all));
    return zip::stream_member(reader, member, [&](std::string_view piece) -> Result<> {
      if (sink.should_stop()) return fail(Cause::skipped, "The reading was stopped");
      sink.count_bytes(take(piece));
      return {};
    });
  }

 private:
  struct Extent {
    values::Tensor* tensor;
    std::int64_t start;
    std::int64_t end;
    std::int64_t count;
    bool is_big_endian;
  };

  // Returns how many of the bytes belong to tensors.
  std::int64_t take(std::string_view piece) {
    const std::int64_t piece_start = std::exchange(done_, done_ + std::ssize(piece));
    std::int64_t taken = 0;
    for (; !waiting_.empty() && waiting_.front().start < done_; waiting_.pop_front()) {
      const Extent& next = waiting_.front();
      if (!writer_)
        writer_.emplace(*next.tensor,
                        values::Block{.axes = {{next.count, next.count, 1}}, .is_big_endian = next.is_big_endian});
      const std::int64_t from = std::max(next.start, piece_start);
      const std::string_view part = piece.substr(from - piece_start, next.end - from);
      writer_->write(part);
      taken += std::ssize(part);
      if (next.end > done_) break;
      writer_->finish();
      writer_.reset();
    }
    return taken;
  }

  std::deque<Extent> waiting_;
  std::optional<values::BlockWriter> writer_;
  std::int64_t done_ = 0;
};

Result<> read_values_of(const storage::File& file, std::size_t file_count, formats::ValueSink& sink) {
  const WeightsFile weights = CKPTDB_TRY(open_weights(file));
  Arena text;
  std::vector<StoredTensor> tensors;
  for (const Variable& one : list_variables({&weights, 1})) {
    if (!one.dtype || (!one.dataset->offset && one.dataset->bytes > 0)) continue;
    tensors.push_back({.keys = keys_of(one, text),
                       .dtype = *one.dtype,
                       .shape = one.shape(),
                       .offset = one.dataset->offset.value_or(0),
                       .is_big_endian = one.dataset->is_big_endian});
    if (weights.is_deflated()) tensors.back().deflated = {weights.member_offset, weights.member->packed_bytes};
  }
  const auto scrubber = std::make_shared<MemberScrubber>();
  const bool is_streamed = weights.member && !sink.sample_size() &&
                           scrubber->plan(tensors, weights.is_deflated() ? 0 : weights.member_offset, sink);
  if (is_streamed) {
    sink.share_out([file, member = *weights.member, scrubber, &sink] {
      if (const Result<> read = scrubber->read(file, member, sink); !read)
        sink.report(in_file(read, file.location()).error());
    });
  } else {
    formats::read_tensors(file, std::move(tensors), sink, file_count);
  }
  if (!weights.member || !sink.finishes_item()) return {};
  RangedReader reader = CKPTDB_TRY(formats::open_reader(file));
  zip::Directory rest = CKPTDB_TRY(zip::read_directory(reader));
  if (is_streamed)
    std::erase_if(rest.members, [&](const zip::Member& one) { return one.name == weights.member->name; });
  formats::check_zip_members(file, std::move(rest), sink);
  return {};
}

class KerasFormat final : public formats::FileFormat {
 public:
  [[nodiscard]] std::string_view id() const override { return "keras"; }
  [[nodiscard]] std::uint32_t version() const override { return 1; }

  [[nodiscard]] bool is_own_file(std::string_view name) const override { return is_weights_index(name); }

  void claim_files(formats::Claimer& claimer) const override {
    const auto may_be_ours = [&](const storage::Entry& file) {
      return likelihood_of(file.name) != Likelihood::none || may_have_parts(file.name);
    };
    if (std::ranges::none_of(claimer.directory().files(), may_be_ours)) return;
    formats::claim_shard_sets(claimer, kHubExtension);
    claim_sharded_weights(claimer);
    const auto of_single_file = [](std::string_view name) {
      return is_weights_index(name) ? Likelihood::none : likelihood_of(name);
    };
    claimer.claim_series(of_single_file, formats::counting_damage(holds_model));
  }

  [[nodiscard]] Likelihood likelihood(std::string_view name) const override { return likelihood_of(name); }

  [[nodiscard]] Result<bool> is_item_file(const storage::File& file) const override {
    const std::string_view name = name_of(file.location());
    return formats::judge_file(file, likelihood_of(name), is_weights_index(name) ? holds_index : holds_model);
  }

  [[nodiscard]] bool has_readable_parts() const override { return false; }
  [[nodiscard]] bool may_have_parts(std::string_view name) const override {
    return is_weights_index(name) || is_named_like_shard(name) || formats::is_in_shard_set(name, kHubExtension);
  }

  [[nodiscard]] std::string_view stem(std::string_view name) const override {
    return Names("(*).weights.h5 (*).weights.json (*).keras (*).h5 (*).hdf5").match(name).value_or(name);
  }

  formats::Reading read(const formats::ItemPlace& place, const model::ItemHints& hints) override {
    return builder_.build(read_leaves(place, hints), place, hints);
  }

  void read_values(const formats::ItemPlace& place, formats::ValueSink& sink) const override {
    constexpr std::size_t kMostSampledShards = 4;
    Result<std::vector<storage::File>> files = data_files_of(place);
    if (!files) return sink.report(files.error());
    if (sink.sample_size()) keep_spread(*files, kMostSampledShards);
    for (const storage::File& file : *files) {
      if (const Result<> read = read_values_of(file, files->size(), sink); !read) return sink.report(read.error());
    }
  }

  void check_data(const formats::ItemPlace& place, formats::DataCheck& check) const override {
    const Result<Buffer> head = formats::read_head(*place.file);
    if (!head) return check.report(head.error());
    zip::starts_like_zip(head->view()) ? formats::check_zip(*place.file, check) : Format::check_data(place, check);
  }

 private:
  formats::ItemBuilder builder_{"keras", normalise::KeyStyle::nested};
};

}  // namespace

std::unique_ptr<formats::Format> make_format() { return std::make_unique<KerasFormat>(); }

}  // namespace ckptdb::keras
