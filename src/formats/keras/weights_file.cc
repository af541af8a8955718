#include "formats/keras/weights_file.h"

#include <fmt/format.h>

#include <algorithm>

#include "decode/zip/member.h"
#include "formats/json_file.h"
#include "util/limits.h"
#include "util/text.h"
#include "util/utf8.h"

namespace ckptdb::keras {
namespace {

constexpr std::string_view kWeightsMember = "model.weights.h5";
constexpr std::string_view kConfigMember = "config.json";
constexpr std::string_view kMetadataMember = "metadata.json";

bool has_useful_text(std::string_view attribute) {
  return is_one_of(attribute, {"name", "dtype"}) || attribute.starts_with(kLayerNames) ||
         attribute.starts_with(kWeightNames);
}

Result<hdf5::Object> read_names_only(hdf5::Space& space, hdf5::Address address) {
  return hdf5::read_object(space, address, [](std::string_view) { return false; });
}

const zip::Member* find_member(const zip::Directory& directory, std::string_view name) {
  const auto found = std::ranges::find(directory.members, name, &zip::Member::name);
  return found != directory.members.end() ? &*found : nullptr;
}

// When a save fails, Keras closes the zip without the weights.
Error explain_absent_weights(const zip::Directory& directory) {
  for (const zip::Member& member : directory.members) {
    if (is_one_of(member.name, {kConfigMember, kMetadataMember}) || member.name.starts_with("assets/")) continue;
    return {Cause::unsupported, fmt::format("The zip has {} and no {}", escape_bytes(member.name), kWeightsMember)};
  }
  return {Cause::missing, fmt::format("The zip has no {}", kWeightsMember)};
}

Result<> open_zip(WeightsFile& weights) {
  RangedReader& file = *weights.reader;
  const zip::Directory directory = CKPTDB_TRY(zip::read_directory(file));
  const zip::Member* member = find_member(directory, kWeightsMember);
  if (member == nullptr) return fail(explain_absent_weights(directory));
  if (find_member(directory, kConfigMember) == nullptr)
    weights.damage = {Cause::missing, fmt::format("The zip has no {}", kConfigMember)};
  if (const zip::Member* metadata = find_member(directory, kMetadataMember)) {
    weights.metadata =
        formats::redacted_json(CKPTDB_TRY(zip::read_member(file, *metadata, limits::kDocumentBytes)).view());
  }
  (weights.member = *member)->name = kWeightsMember;
  weights.member_offset = CKPTDB_TRY(zip::data_offset(file, *member));
  if (member->is_encrypted) return fail(Cause::unsupported, "The zip is encrypted");
  if (!weights.is_deflated()) return file.require(weights.member_offset, member->bytes);
  if (member->bytes > kMostInflatedBytes) {
    return fail(Cause::limit, fmt::format("The zip was packed again, with over {} MiB of weights compressed",
                                          kMostInflatedBytes >> 20));
  }
  weights.reader.emplace(CKPTDB_TRY(zip::read_member(file, *member, member->bytes)));
  return {};
}

Result<bool> zip_holds_model(RangedReader& file, std::string_view name) {
  const Result<zip::Directory> directory = zip::read_directory(file);
  if (directory) {
    return find_member(*directory, kWeightsMember) != nullptr ||
           (has_own_extension(name) && find_member(*directory, kConfigMember) != nullptr);
  }
  if (model::is_storage_fault(directory.error().cause) || has_own_extension(name)) return fail(directory.error());
  const Result<zip::LocalHeader> first = zip::read_local_header(file, 0);
  if (!first && model::is_storage_fault(first.error().cause)) return fail(first.error());
  return first && first->name == kMetadataMember;
}

Result<bool> has_damaged_signature(RangedReader& file, std::string_view head) {
  constexpr std::size_t kHalf = hdf5::kSignature.size() / 2;
  if (head.starts_with(hdf5::kSignature.substr(0, kHalf)) || head.ends_with(hdf5::kSignature.substr(kHalf)))
    return true;
  const Result<zip::Directory> directory = zip::read_directory(file);
  if (!directory && model::is_storage_fault(directory.error().cause)) return fail(directory.error());
  return directory && find_member(*directory, kWeightsMember) != nullptr;
}

const hdf5::Link* find_link(const hdf5::Object& group, std::string_view name) {
  const auto found = std::ranges::find(group.links, name, &hdf5::Link::name);
  return found != group.links.end() && found->address != hdf5::kNoAddress ? &*found : nullptr;
}

// Whether a group just below has variables, or one below that. Only the first few of each group are looked at.
Result<bool> has_layer_below(hdf5::Space& space, const hdf5::Object& group, int levels) {
  constexpr std::size_t kMostLooks = 3;
  for (const hdf5::Link& link : std::span(group.links).first(std::min(group.links.size(), kMostLooks))) {
    if (link.address == hdf5::kNoAddress || link.name == kVariables) continue;
    const hdf5::Object below = CKPTDB_TRY(read_names_only(space, link.address));
    if (find_link(below, kVariables) != nullptr ||
        (levels > 1 && CKPTDB_TRY(has_layer_below(space, below, levels - 1))))
      return true;
  }
  return false;
}

Result<bool> hdf5_holds_model(hdf5::Space& space, std::string_view name) {
  const hdf5::Object root = CKPTDB_TRY(read_names_only(space, space.root()));
  if (has_list(root, kLayerNames) || root.attributes.contains(kModelConfig)) return true;
  if (const hdf5::Link* weights = find_link(root, kModelWeights))
    return has_list(CKPTDB_TRY(read_names_only(space, weights->address)), kLayerNames);
  if (has_own_extension(name) && root.links.empty()) return true;
  const hdf5::Link* variables = find_link(root, kVariables);
  if (has_own_extension(name)) return variables != nullptr || CKPTDB_TRY(has_layer_below(space, root, 8));
  if (variables == nullptr) return false;
  // A simulation may have `vars` too, but it gives them names.
  const hdf5::Object own = CKPTDB_TRY(read_names_only(space, variables->address));
  if (own.dataset || !std::ranges::all_of(own.links, all_digits, &hdf5::Link::name)) return false;
  return (own.attributes.contains("name") && !own.links.empty()) || CKPTDB_TRY(has_layer_below(space, root, 2));
}

}  // namespace

bool has_own_extension(std::string_view name) { return name.ends_with(".keras") || name.ends_with(".weights.h5"); }

bool has_list(const hdf5::Object& group, std::string_view list) {
  return group.attributes.contains(list) || group.attributes.contains(std::string(list) + "0");
}

Result<WeightsFile> list_weights(RangedReader whole_file) {
  WeightsFile weights{.reader = std::move(whole_file)};
  if (zip::starts_like_zip(CKPTDB_TRY(weights.reader->up_to(0, 4)))) CKPTDB_TRY(open_zip(weights));
  RangedReader& file = *weights.reader;
  hdf5::Space space = CKPTDB_TRY(hdf5::Space::open(file, weights.is_deflated() ? 0 : weights.member_offset,
                                                   weights.member ? weights.member->bytes : file.size()));
  Result<hdf5::Objects> objects = hdf5::read_objects(space, has_useful_text);
  const Result<> whole = space.check_whole();
  if (!objects) return fail(whole || model::is_storage_fault(objects.error().cause) ? objects.error() : whole.error());
  if (!whole) weights.damage = whole.error();
  weights.objects = std::move(*objects);
  return weights;
}

Result<WeightsFile> open_weights(const storage::File& file) {
  // A disk gives a layer's headers in one read. In a bucket, reading further ahead would fetch the weights too.
  const auto reach = file.traits().reads_by_request ? formats::Reach::scattered : formats::Reach::header;
  WeightsFile weights = CKPTDB_TRY(in_file(formats::open_reader(file, reach).and_then(list_weights), file.location()));
  if (weights.damage) weights.damage->location = file.location();
  return weights;
}

Result<bool> holds_model(RangedReader& file, std::string_view name) {
  const std::string head(CKPTDB_TRY(file.up_to(0, std::ssize(hdf5::kSignature))));
  if (zip::starts_like_zip(head)) return zip_holds_model(file, name);
  const bool is_cut_or_blank = hdf5::kSignature.starts_with(head) || head.find_first_not_of('\0') == std::string::npos;
  // People also give the name `model.h5` to pickles and to the files of other libraries.
  if (!is_cut_or_blank && !CKPTDB_TRY(hdf5::Space::find_superblock(file, 0, file.size())))
    return has_own_extension(name) ? has_damaged_signature(file, head) : false;
  hdf5::Space space = CKPTDB_TRY(hdf5::Space::open(file, 0, file.size()));
  Result<bool> answer = hdf5_holds_model(space, name);
  // Data sets use far more of HDF5 than Keras does.
  const bool is_foreign =
      !answer && (answer.error().cause == Cause::unsupported || answer.error().cause == Cause::limit);
  return is_foreign ? has_own_extension(name) : answer;
}

Result<bool> is_later_shard(RangedReader& file, std::string_view /*name*/) {
  hdf5::Space space = CKPTDB_TRY(hdf5::Space::open(file, 0, file.size()));
  const hdf5::Object root = CKPTDB_TRY(read_names_only(space, space.root()));
  return !root.links.empty() && root.attributes.empty() && find_link(root, kVariables) == nullptr &&
         find_link(root, kModelWeights) == nullptr;
}

}  // namespace ckptdb::keras
