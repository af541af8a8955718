#include "model/checkpoint.h"

namespace ckptdb::model {
namespace {

constexpr Sizes kUnknownSizes = {std::nullopt, std::nullopt, 0, std::nullopt, std::nullopt};

}  // namespace

PerRole<Amount> Item::stored_bytes_by_role() const {
  PerRole<std::int64_t> sums{};
  PerRole<bool> is_unknown{};
  for (std::size_t i = 0; tree && i < tree->leaves.size(); ++i) {
    const Leaf& leaf = tree->leaves[i];
    const std::size_t role = index_of(leaf.role);
    if (!tree->type_of(leaf).is_tensor) continue;
    if (stored_bytes.empty() || !stored_bytes[i] || __builtin_add_overflow(sums[role], *stored_bytes[i], &sums[role])) {
      is_unknown[role] = true;
    }
  }
  PerRole<Amount> amounts;
  for (std::size_t role = 0; role < sums.size(); ++role) {
    if (!is_unknown[role]) amounts[role] = sums[role];
  }
  return amounts;
}

Sizes Item::sizes(const PerRole<Amount>& stored_by_role) const {
  if (!tree) return kUnknownSizes;
  const RoleTotal& params = tree->totals[index_of(Role::param)];
  if (tree->is_partial) return {std::nullopt, std::nullopt, params.min_elements, std::nullopt, std::nullopt};
  Sizes sizes{.param_count = params.elements, .min_param_count = params.min_elements};
  for (const RoleTotal& total : tree->totals) {
    sizes.tensor_count = plus(sizes.tensor_count, total.tensor_count);
    sizes.logical_bytes = plus(sizes.logical_bytes, total.logical_bytes);
  }
  for (const Amount& bytes : stored_by_role) sizes.stored_bytes = plus(sizes.stored_bytes, bytes);
  return sizes;
}

Sizes total_of(const std::vector<Sizes>& items) {
  if (items.empty()) return kUnknownSizes;
  Sizes sum;
  for (const Sizes& part : items) {
    sum = {plus(sum.tensor_count, part.tensor_count), plus(sum.param_count, part.param_count),
           saturating_plus(sum.min_param_count, part.min_param_count), plus(sum.logical_bytes, part.logical_bytes),
           plus(sum.stored_bytes, part.stored_bytes)};
  }
  return sum;
}

Sizes Checkpoint::sizes() const {
  std::vector<Sizes> parts;
  for (const Item& item : items) parts.push_back(item.sizes());
  return total_of(parts);
}

std::optional<std::string> Checkpoint::architecture() const {
  Hash sum;
  bool has_params = false;
  for (const Item& item : items) {
    if (!item.tree) return std::nullopt;
    const std::optional<Hash>& part = item.tree->param_shapes;
    if (!part) return std::nullopt;
    sum += *part;
    has_params |= item.tree->totals[index_of(Role::param)].tensor_count > 0;
  }
  return has_params ? std::optional(short_hex(sum)) : std::nullopt;
}

std::size_t Checkpoint::memory_bytes() const {
  std::size_t bytes = sizeof(Checkpoint) + health.problems.size() * 512 + links.size() * 256;
  bytes += extra_files.size() + files.linked.size();
  for (const Item& item : items) {
    bytes += item.stored_bytes.size() * sizeof(Amount);
    if (item.tree) bytes += item.tree->memory_bytes() / item.tree.use_count();  // Its share.
  }
  for (const Metric& metric : metrics) bytes += sizeof(Metric) + metric.name.size();
  for (const Document& document : documents) bytes += document.json.size();
  return bytes;
}

}  // namespace ckptdb::model
