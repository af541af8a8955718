#include "formats/tensorflow/tensorflow.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "decode/tensorflow/saved_model.h"
#include "decode/tensorflow/table.h"
#include "formats/item_builder.h"
#include "formats/neighbours.h"
#include "formats/tensorflow/shards.h"
#include "formats/tensorflow/variables.h"
#include "model/problem_codes.h"
#include "util/byte_cursor.h"
#include "util/limits.h"
#include "util/text.h"

namespace ckptdb::tensorflow {
namespace {

using formats::FileLeaves;
using formats::ItemPlace;
using formats::Likelihood;

// A bundle's prefix is in parentheses. TensorFlow 1 also writes its graph beside the bundle.
constexpr Names kIndexFile = "(*).index";
constexpr Names kShardFile = "(*).data-#-of-#";
constexpr Names kGraphFile = "(*).meta";
// A writer renames its shard from such a name, and then its index.
constexpr Names kUnrenamedFile = "(*).data-#-of-#.tempstate# (*).index.tempstate#";
// Each device writes a bundle in `PREFIX_temp/`, or beside the prefix on S3. Merging them then renames their shards,
// writes the index, and removes the folder.
constexpr Names kUnmergedLocation = "*_temp/part-#-of-#.* *_temp_*/part-#-of-#.* *.part-#-of-#.*";

constexpr std::string_view kSavedModelFile = "saved_model.pb";
constexpr std::string_view kVariablesFolder = "variables";

constexpr std::size_t kMostIndexBytes = 128 * limits::kMiB;
constexpr std::int64_t kMostGraphBytes = 128 * limits::kMiB;
constexpr std::size_t kMostFilesReported = 10;

// Every file of every directory is asked, so a search for the suffix comes before the patterns.
std::optional<std::string_view> prefix_of(std::string_view name) {
  if (name.starts_with("._") || !(contains(name, ".data-") || contains(name, ".index") || name.ends_with(".meta")))
    return std::nullopt;
  for (const Names& names : {kIndexFile, kShardFile, kUnrenamedFile, kGraphFile}) {
    if (const std::optional<std::string_view> prefix = names.match(name)) return prefix;
  }
  return std::nullopt;
}

// The files with one prefix, in the order of their names.
struct BundleFiles {
  const storage::Entry* index = nullptr;
  std::vector<std::string> parts;
  std::vector<std::string> unrenamed;
};

void claim_first_with_rest(formats::Claimer& claimer, std::vector<std::string> names) {
  if (!names.empty()) claimer.claim(names.front(), {std::next(names.begin()), names.end()});
}

void claim_bundle(formats::Claimer& claimer, BundleFiles files) {
  const bool has_shard = std::ranges::any_of(files.parts, [](const std::string& name) { return kShardFile.has(name); });
  if (files.index != nullptr && (has_shard || claimer.sniff(*files.index, Likelihood::possible))) {
    claimer.claim(files.index->name, std::move(files.parts));
  } else if (!files.unrenamed.empty()) {
    files.unrenamed.insert(files.unrenamed.end(), files.parts.begin(), files.parts.end());
  } else if (has_shard) {
    claim_first_with_rest(claimer, std::move(files.parts));
  }
  claim_first_with_rest(claimer, std::move(files.unrenamed));
}

// Faults in the shards go to `health`.
Result<OpenBundle> open_bundle(const ItemPlace& place, model::Health& health) {
  const storage::File& index = *place.file;
  const std::string prefix(prefix_of(index.entry().name).value_or(""));
  if (!kIndexFile.has(index.entry().name))
    return fail(Cause::missing, "The index of the bundle is missing",
                child_of(parent_of(index.location()), prefix + ".index"));
  const Buffer table = CKPTDB_TRY(index.read_all(kMostIndexBytes));
  OpenBundle open{CKPTDB_TRY(in_file(read_bundle(table.view()), index.location())), {}};
  std::map<std::int64_t, std::int64_t> ends;
  for (const Slice& slice : open.bundle.slices) ends[slice.shard] = slice.end();
  for (const auto& [shard, end] : ends) {
    const Result<storage::File> file =
        formats::find_neighbour(place, fmt::format("{}.data-{:05}-of-{:05}", prefix, shard, open.bundle.shard_count));
    if (const Result<> whole = file ? file->require_bytes(end) : fail(file.error()); whole) {
      open.shards.emplace(shard, *file);
    } else if (health.problems.size() < kMostFilesReported || model::is_storage_fault(whole.error().cause)) {
      health.add(whole.error());
    }
  }
  return open;
}

// The bytes of the object graph, which are empty if the bundle has none. There is no buffer if the shard that holds the
// graph has been reported already.
Result<std::optional<Buffer>> read_stored_graph(const OpenBundle& open) {
  const std::optional<std::size_t> position = open.bundle.find(kObjectGraphKey);
  if (!position) return Buffer();
  const Slice& slice = *std::ranges::find(open.bundle.slices, *position, &Slice::tensor);
  const auto shard = open.shards.find(slice.shard);
  if (shard == open.shards.end()) return std::nullopt;
  if (slice.bytes > kMostGraphBytes) return fail(Cause::limit, "The object graph is over the limit of 128 MiB");
  Buffer stored = CKPTDB_TRY(shard->second.read(slice.offset, slice.bytes));
  TensorChecksum checksum(Layout::strings, 1);
  checksum.add(stored.view());
  CKPTDB_TRY(verify(open, slice, checksum.value()));
  return stored;
}

// What a bundle's tensors are for. The steps of a run share one of these.
struct Purposes {
  std::vector<model::StatedRole> roles{};
  std::vector<bool> counts_updates{};
  bool has_optimizer = false;
  Arena text{};
};

Hash key_of_purposes(const Bundle& bundle, std::string_view stored_graph, std::optional<model::Role> item_role) {
  Hasher hasher;
  Hash key = hasher.add(hash_of(stored_graph)).add(item_role ? model::to_string(*item_role) : "").finish();
  for (const Tensor& tensor : bundle.tensors) {
    for (const std::int64_t extent : tensor.shape) hasher.add(extent);
    key +=
        hasher.add(tensor.key).add(tensor.dtype.value_or("")).add(static_cast<std::uint64_t>(tensor.layout)).finish();
  }
  return key;
}

void add_leaves(const Bundle& bundle, const Purposes* purposes, FileLeaves& leaves) {
  for (std::size_t i = 0; i < bundle.tensors.size(); ++i) {
    const Tensor& tensor = bundle.tensors[i];
    if (tensor.key == kObjectGraphKey) continue;
    model::RawLeaf leaf{.dtype = tensor.dtype, .stated = purposes != nullptr ? &purposes->roles[i] : nullptr};
    if (tensor.layout != Layout::plain) {
      leaf.kind = tensor.layout == Layout::strings ? model::LeafKind::string : model::LeafKind::opaque;
    } else if (tensor.is_whole()) {
      leaf.shape = tensor.shape;
    } else {
      leaf.min_elements = tensor.stored_elements;
    }
    leaves.add(leaves.tree.text.keep(leaf_key_of(tensor)), leaf, tensor.stored_bytes);
  }
}

void read_counters(const OpenBundle& open, const Purposes& purposes, formats::Reading& reading) {
  std::vector<const Slice*> scalars;
  std::vector<const Slice*> counts;
  for (const Slice& slice : open.bundle.slices) {
    if (slice.extents.empty()) (purposes.counts_updates[slice.tensor] ? counts : scalars).push_back(&slice);
  }
  reading.scalars = formats::read_scalars(*reading.item.tree, reading.health,
                                          [&](formats::ValueSink& sink) { read_unverified(open, scalars, sink); });
  constexpr std::size_t kMostOptimizers = 4;
  for (const Slice* count : counts | std::views::take(kMostOptimizers)) {
    if (count->bytes != sizeof(std::int64_t) || open.bundle.tensors[count->tensor].dtype != "int64") continue;
    const Result<Buffer> bytes = open.shards.at(count->shard).read(count->offset, count->bytes);
    if (!bytes) return reading.health.add(bytes.error());
    // The optimizer may have any name, so its count is reported under the plainest one.
    reading.scalars.push_back(
        {{"optimizer", "count"}, static_cast<double>(ByteCursor(bytes->view()).little_endian(8))});
  }
}

FileLeaves read_graph_of_saved_model(const ItemPlace& place) {
  FileLeaves leaves;
  const Result<SavedModel> model = formats::parse_file(*place.file, read_saved_model);
  if (!model) {
    leaves.stop_at(model.error(), *place.file);
    return leaves;
  }
  const auto require = [&](const std::string& path) {
    const Result<storage::File> file = formats::find_neighbour(place, path);
    if (!file && leaves.health.problems.size() < kMostFilesReported) leaves.health.add(file.error());
  };
  if (model->needs_variables) require(fmt::format("{0}/{0}.index", kVariablesFolder));
  for (const std::string& asset : model->assets) require("assets/" + asset);
  leaves.is_partial = !model->needs_variables;
  return leaves;
}

class TensorflowFormat final : public formats::FileFormat {
 public:
  [[nodiscard]] std::string_view id() const override { return "tensorflow"; }
  [[nodiscard]] std::uint32_t version() const override { return 1; }

  void claim_files(formats::Claimer& claimer) const override {
    std::map<std::string_view, BundleFiles> bundles;
    for (const storage::Entry& file : claimer.directory().files()) {
      if (file.name == kSavedModelFile && claimer.is_free(file)) claimer.claim(file.name);
      const std::optional<std::string_view> prefix = prefix_of(file.name);
      if (!prefix || !claimer.is_free(file)) continue;
      BundleFiles& files = bundles[*prefix];
      if (kIndexFile.has(file.name)) {
        files.index = &file;
      } else {
        (kUnrenamedFile.has(file.name) ? files.unrenamed : files.parts).push_back(file.name);
      }
    }
    for (auto& [prefix, files] : bundles) claim_bundle(claimer, std::move(files));
  }

  // Search engines and data sets have `.index` files too.
  [[nodiscard]] Likelihood likelihood(std::string_view name) const override {
    return name.ends_with(".index") ? Likelihood::possible : Likelihood::none;
  }

  [[nodiscard]] Result<bool> is_item_file(const storage::File& file) const override {
    const std::int64_t length = std::ssize(kTableMagic);
    if (!kIndexFile.has(name_of(file.location())) || file.size() < length) return false;
    return CKPTDB_TRY(file.read(file.size() - length, length)).view() == kTableMagic;
  }

  [[nodiscard]] bool may_have_parts(std::string_view name) const override { return prefix_of(name).has_value(); }
  [[nodiscard]] bool has_readable_parts() const override { return false; }
  [[nodiscard]] std::string_view stem(std::string_view name) const override { return prefix_of(name).value_or(name); }

  [[nodiscard]] bool is_own_file(std::string_view name) const override {
    return name == kSavedModelFile || name == kVariablesFolder || prefix_of(name);
  }

  formats::Reading read(const ItemPlace& place, const model::ItemHints& hints) override {
    const std::string_view name = name_of(place.location());
    if (name == kSavedModelFile) return builder_.build(read_graph_of_saved_model(place), place, hints);
    if (kUnrenamedFile.has(name)) return unfinished(place, "it has a temporary name");
    if (kUnmergedLocation.has(place.location())) return unfinished(place, "its shards have not been merged");

    FileLeaves leaves;
    const Result<OpenBundle> open = open_bundle(place, leaves.health);
    if (!open && is_being_merged(place, open.error()))
      return unfinished(place, "it has no whole index, which is written last");
    const Result<std::shared_ptr<const Purposes>> found = open ? purposes_of(*open, hints.role) : fail(open.error());
    if (!found) leaves.stop_at(found.error(), *place.file);
    // Without the graph, a weight cannot be told from a slot.
    const Purposes* purposes = found ? found->get() : nullptr;
    leaves.is_partial = purposes == nullptr;
    leaves.has_optimizer = purposes != nullptr && purposes->has_optimizer;
    if (open) add_leaves(open->bundle, purposes, leaves);
    formats::Reading reading = builder_.build(std::move(leaves), place, hints);
    if (purposes != nullptr && hints.wants_scalars && reading.health.status == model::Status::complete)
      read_counters(*open, *purposes, reading);
    return reading;
  }

  void read_values(const ItemPlace& place, formats::ValueSink& sink) const override {
    if (name_of(place.location()) == kSavedModelFile) return;
    model::Health reported;
    Result<OpenBundle> open = open_bundle(place, reported);
    if (!open) return sink.report(open.error());
    if (!reported.problems.empty())
      return sink.report({Cause::changed, "A shard changed while it was read", place.location()});
    if (!sink.sample_size()) return read_verified(std::make_shared<OpenBundle>(std::move(*open)), sink, &sink);
    std::vector<const Slice*> slices;
    for (const Slice& slice : open->bundle.slices) slices.push_back(&slice);
    read_unverified(*open, slices, sink);
  }

  void check_data(const ItemPlace& place, formats::DataCheck& check) const override {
    if (name_of(place.location()) == kSavedModelFile) return formats::read_through(*place.file, check);
    model::Health reported;
    Result<OpenBundle> open = open_bundle(place, reported);
    if (open) return read_verified(std::make_shared<OpenBundle>(std::move(*open)), check, nullptr);
    if (model::is_storage_fault(open.error().cause)) check.report(open.error());
  }

 private:
  // Null if the shard that holds the object graph has been reported already.
  Result<std::shared_ptr<const Purposes>> purposes_of(const OpenBundle& open, std::optional<model::Role> item_role) {
    const std::optional<Buffer> stored = CKPTDB_TRY(read_stored_graph(open));
    if (!stored) return nullptr;
    const Hash key = key_of_purposes(open.bundle, stored->view(), item_role);
    if (std::shared_ptr<const Purposes> known = purposes_.find(key)) return known;
    ObjectGraph graph = CKPTDB_TRY(stored->size() > 0 ? read_object_graph(stored->view(), open.bundle)
                                                      : variables_by_name(open.bundle));
    auto purposes = std::make_shared<Purposes>(Purposes{.has_optimizer = graph.has_optimizer});
    for (const Variable& variable : graph.variables) purposes->counts_updates.push_back(variable.counts_updates);
    purposes->roles = roles_of(open.bundle, std::move(graph.variables), item_role, purposes->text);
    purposes_.add(key, purposes, purposes->text.bytes() + purposes->roles.size() * sizeof(model::StatedRole));
    return purposes;
  }

  static bool is_being_merged(const ItemPlace& place, const Error& fault_of_index) {
    if (fault_of_index.cause != Cause::missing && fault_of_index.cause != Cause::truncated) return false;
    const std::string folder = std::string(prefix_of(name_of(place.location())).value_or("")) + "_temp";
    storage::Directory& directory = formats::directory_of(place);
    return directory.open() && directory.has(folder);
  }

  formats::Reading unfinished(const ItemPlace& place, std::string_view why) {
    FileLeaves leaves;
    leaves.health.add(model::Code::unfinished_save, place.location(),
                      fmt::format("The save has not finished: {}.", why));
    return builder_.build(std::move(leaves), place, {});
  }

  formats::ItemBuilder builder_{"tensorflow", normalise::KeyStyle::stated};
  Cache<Purposes> purposes_{3 * limits::kMiB};
};

}  // namespace

std::unique_ptr<formats::Format> make_format() { return std::make_unique<TensorflowFormat>(); }

}  // namespace ckptdb::tensorflow
