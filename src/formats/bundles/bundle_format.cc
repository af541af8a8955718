#include "formats/bundles/bundle_format.h"

#include <algorithm>

#include "decode/torch/archive.h"
#include "formats/pickled/leaves.h"
#include "formats/pickled/values.h"
#include "storage/archive/compressed_tar.h"

namespace ckptdb::bundles {
namespace {

// A compressed bundle is read in order, by the thread that has the turn.
class SinkInOrder final : public formats::ValueSink {
 public:
  explicit SinkInOrder(formats::ValueSink& sink) : sink_(sink) {}

  void share_out(std::function<void()> work) override { work(); }

  values::Tensor* tensor(std::span<const std::string_view> keys, const values::TensorType& type) override {
    return sink_.tensor(keys, type);
  }
  [[nodiscard]] std::optional<formats::SampleSize> sample_size() const override { return sink_.sample_size(); }
  [[nodiscard]] bool is_worth_sampling(std::span<const std::string_view> keys) const override {
    return sink_.is_worth_sampling(keys);
  }
  [[nodiscard]] bool finishes_item() const override { return sink_.finishes_item(); }
  [[nodiscard]] std::int64_t piece_bytes() const override { return sink_.piece_bytes(); }
  [[nodiscard]] bool should_stop() const override { return sink_.should_stop(); }
  void count_bytes(std::int64_t bytes) override { sink_.count_bytes(bytes); }
  void count_chunks(std::int64_t chunks) override { sink_.count_chunks(chunks); }
  void report(const Error& error) override { sink_.report(error); }

 private:
  formats::ValueSink& sink_;
};

Result<archive::Archive> open_bundle(const storage::File& file) {
  CKPTDB_TRY(formats::open_reader(file));  // It tells an empty file and a Git LFS pointer.
  Result<archive::Archive> bundle = archive::Archive::open(CKPTDB_TRY(file.kept_open()));
  if (!bundle && bundle.error().cause == Cause::unsupported) bundle.error().cause = Cause::corrupt;
  return bundle;
}

torch::Archive read_saved_object(RangedReader& reader, const Part& part) {
  torch::Archive saved = torch::read_archive(reader);
  if (part.key.empty()) return saved;
  const std::string_view first = saved.contents.text.keep(part.key);
  for (pickle::Tensor& tensor : saved.contents.tensors) {
    std::vector<std::string_view> keys = {first};
    keys.insert(keys.end(), tensor.keys.begin(), tensor.keys.end());
    tensor.keys = saved.contents.text.keep(keys);
  }
  saved.contents.text_keys.clear();
  return saved;
}

Result<> read_values_of_part(const storage::File& file, const Part& part, formats::ValueSink& sink) {
  RangedReader reader = CKPTDB_TRY(formats::open_reader(file, formats::Reach::scattered));
  torch::Archive saved = read_saved_object(reader, part);
  return pickled::read_values(file, reader, saved, sink);
}

void verify_members(const archive::Archive& bundle, formats::DataCheck& check) {
  const auto on_bytes = [&](std::int64_t bytes) {
    check.count_bytes(bytes);
    return !check.should_stop();
  };
  for (const archive::Member& member : bundle.catalogue().starting_with("")) {
    if (const Result<> verified = bundle.verify(member, on_bytes); !verified) check.report(verified.error());
    check.count_chunks(1);
  }
}

}  // namespace

formats::FileLeaves BundleFormat::read_part(const archive::Archive& bundle, const Part& part, model::ItemHints hints) {
  const storage::File file = bundle.file_of(*part.member);
  if (part.role) hints.role = part.role;
  hints.wants_scalars &= part.key.empty();
  Result<RangedReader> reader = formats::open_reader(file);
  if (!reader) return pickled::to_leaves({.error = reader.error()}, file, hints, prover_);
  formats::FileLeaves leaves = pickled::to_leaves(*reader, read_saved_object(*reader, part), file, hints, prover_);
  for (model::RawLeaf& leaf : leaves.tree.leaves) {
    const auto role = !part.role && !leaf.keys.empty() && is_copy(leaf.keys.front()) ? model::Role::copy : part.role;
    if (!role || !leaf.is_tensor() || leaf.is_stated_as(*role)) continue;
    const model::StatedRole stated{*role};
    leaf.stated = leaves.tree.text.keep(std::span(&stated, 1)).data();
  }
  return leaves;
}

Result<> BundleFormat::read_into(formats::FileLeaves& leaves, const storage::File& file,
                                 const model::ItemHints& hints) {
  std::optional<archive::Turn> turn;
  if (CKPTDB_TRY(archive::needs_turn(file))) turn.emplace(file.location());
  const archive::Archive bundle = CKPTDB_TRY(open_bundle(file));
  if (const std::optional<Error>& fault = bundle.facts()->fault) return fail(*fault);
  const Result<std::string> plain_values = plain_values_of(bundle);
  if (!plain_values) leaves.health.add(plain_values.error());
  leaves.plain_values = plain_values.value_or("");
  leaves.has_unlisted_values = true;
  for (const Part& part : CKPTDB_TRY(parts_of(bundle))) leaves.append(read_part(bundle, part, hints));
  return {};
}

formats::Reading BundleFormat::read(const formats::ItemPlace& place, const model::ItemHints& hints) {
  formats::FileLeaves leaves;
  if (Result<> read = read_into(leaves, *place.file, hints); !read) leaves.stop_at(read.error(), *place.file);
  return builder_.build(std::move(leaves), place, hints);
}

void BundleFormat::read_values(const formats::ItemPlace& place, formats::ValueSink& sink) const {
  const auto read_all = [&]() -> Result<> {
    std::optional<archive::Turn> turn;
    if (CKPTDB_TRY(archive::needs_turn(*place.file))) turn.emplace(place.location());
    const archive::Archive bundle = CKPTDB_TRY(open_bundle(*place.file));
    SinkInOrder in_order(sink);
    for (const Part& part : CKPTDB_TRY(parts_of(bundle))) {
      const storage::File file = bundle.file_of(*part.member);
      const bool is_packed = file.entry().packing() != storage::Packing::none;
      CKPTDB_TRY(in_file(read_values_of_part(file, part, is_packed ? in_order : sink), file.location()));
    }
    if (sink.finishes_item() && bundle.catalogue().is_zip) verify_members(bundle, sink);
    return {};
  };
  if (const Result<> read = in_file(read_all(), place.location()); !read) sink.report(read.error());
}

// A zip's own CRCs cover all its members. In a tar, only the files of `torch.save` have any.
void BundleFormat::check_data(const formats::ItemPlace& place, formats::DataCheck& check) const {
  const Result<archive::Archive> bundle = open_bundle(*place.file);
  if (!bundle && model::is_storage_fault(bundle.error().cause)) check.report(bundle.error());
  if (!bundle || bundle->facts()->fault) return;
  if (bundle->catalogue().is_zip) return verify_members(*bundle, check);
  // The first pass over a compressed tar has verified it.
  if (bundle->facts()->is_streamed && place.file->entry().packing() != storage::Packing::streamed)
    return check.count_bytes(place.file->size());
  for (const Part& part : parts_of(*bundle).value_or(std::vector<Part>())) {
    const storage::File file = bundle->file_of(*part.member);
    const Result<Buffer> head = formats::read_head(file);
    const bool is_zip = head && zip::starts_like_zip(head->view());
    is_zip ? formats::check_zip(file, check) : formats::read_through(file, check);
  }
}

}  // namespace ckptdb::bundles
