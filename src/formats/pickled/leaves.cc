#include "formats/pickled/leaves.h"

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "formats/file_names.h"
#include "formats/pickled/values.h"
#include "model/problem_codes.h"
#include "util/location.h"
#include "util/text.h"

namespace ckptdb::pickled {
namespace {

using Share = model::ItemHints::Share;

model::RawLeaf leaf_of(const pickle::Tensor& tensor, Share share) {
  model::RawLeaf leaf{.keys = tensor.keys,
                      .kind = tensor.is_scalar ? model::LeafKind::number : model::LeafKind::array,
                      .value_type = tensor.value_type,
                      .dtype = tensor.dtype,
                      .shape = tensor.shape,
                      .write_shape = tensor.local_shape};
  if (share == Share::whole || !tensor.shape || tensor.shape->empty()) return leaf;
  std::swap(leaf.shape, leaf.write_shape);
  // Other ranks may repeat a tensor, so only rank 0's slices are a lower bound.
  if (share == Share::first_slice) leaf.min_elements = model::element_count(*leaf.write_shape);
  return leaf;
}

// Counts each byte of a storage once. Its views take their sizes in turn, and the first view also gets what is left.
std::vector<Amount> stored_bytes_of(const pickle::Contents& contents) {
  std::vector<std::int64_t> left(contents.storages.size());
  for (std::size_t i = 0; i < left.size(); ++i) left[i] = contents.storages[i].extent.length;
  std::vector<Amount> stored;
  stored.reserve(contents.tensors.size());
  for (const pickle::Tensor& tensor : contents.tensors) {
    const Amount own = tensor.is_strided ? times(model::element_count(*tensor.shape), tensor.item_bytes) : 0;
    const std::int64_t taken = tensor.storage ? std::min(left[*tensor.storage], own.value_or(0)) : 0;
    if (tensor.storage) left[*tensor.storage] -= taken;
    stored.push_back(tensor.storage ? Amount(taken) : std::nullopt);
  }
  for (std::size_t i = 0; i < stored.size(); ++i) {
    if (const auto storage = contents.tensors[i].storage) *stored[i] += std::exchange(left[*storage], 0);
  }
  return stored;
}

using Tensors = std::span<const pickle::Tensor>;

}  // namespace

formats::FileLeaves to_leaves(pickle::Contents contents, const storage::File& file, const model::ItemHints& hints,
                              RoleProver& prover) {
  formats::FileLeaves result;
  // A short pickle can repeat one tensor a million times, and to list those would take seconds and gigabytes.
  if (contents.error && contents.error->cause == Cause::limit) {
    result.stop_at(*contents.error, file);
    return result;
  }
  std::vector<model::RawLeaf>& leaves = result.tree.leaves;
  leaves.reserve(contents.tensors.size() + contents.text_keys.size());
  for (const pickle::Tensor& tensor : contents.tensors) leaves.push_back(leaf_of(tensor, hints.share));
  prover.state_roles(contents.tensors, leaves, hints.role, parent_of(file.location()), contents.text);
  for (const std::string_view& key : contents.text_keys) {
    leaves.push_back(
        {.keys = contents.text.keep(std::span(&key, 1)), .kind = model::LeafKind::string, .value_type = "string"});
  }

  result.has_optimizer = contents.has_optimizer;
  result.plain_values = std::move(contents.plain_values);
  result.has_unlisted_values = contents.has_other_values;
  if (contents.error) result.stop_at(*contents.error, file);
  if (contents.damage) {
    contents.damage->location = file.location();
    result.health.add(*contents.damage);
  }
  if (result.health.status == model::Status::complete) {
    result.stored_bytes = stored_bytes_of(contents);
    result.stored_bytes.resize(leaves.size());
  }
  result.tree.text = std::move(contents.text);
  return result;
}

formats::FileLeaves to_leaves(RangedReader& reader, torch::Archive archive, const storage::File& file,
                              const model::ItemHints& hints, RoleProver& prover) {
  std::vector<model::Scalar> scalars;
  if (hints.wants_scalars) scalars = read_scalars(file, reader, archive);
  formats::FileLeaves leaves = to_leaves(std::move(archive.contents), file, hints, prover);
  leaves.tree.scalars = std::move(scalars);
  add_imports(std::move(archive.imports), file.location(), leaves);
  return leaves;
}

void add_imports(pickle::FileImports imports, const std::string& location, formats::FileLeaves& leaves) {
  constexpr std::size_t kMostNamed = 5;
  leaves.imports.add(std::move(imports.all));
  if (imports.runners.empty() && imports.why_unknown.empty()) return;
  std::vector<std::string> names(imports.runners.begin(), imports.runners.end());
  if (names.size() > kMostNamed) {
    names.resize(kMostNamed);
    names.back() = "and more";
  }
  const std::string what =
      names.empty() ? imports.why_unknown + ", so loading it may run anything."
                    : fmt::format("Its pickle names {}, which can run commands or code.", joined(names, ", "));
  leaves.health.add(model::Code::runs_code, location,
                    fmt::format("{} {}", what, model::info_of(model::Code::runs_code).remedy));
}

}  // namespace ckptdb::pickled
