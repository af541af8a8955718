#include "model/checkpoint.h"

namespace ckptdb::model {
namespace {

constexpr Sizes kUnknownSizes = {std::nullopt, std::nullopt, 0, std::nullopt, std::nullopt};

}  // namespace

void Item::sum_stored_bytes() {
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
  for (std::size_t role = 0; role < sums.size(); ++role) {
    stored_by_role[role] = is_unknown[role] ? std::nullopt : Amount(sums[role]);
  }
}

Sizes Item::sizes() const {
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

Sizes Checkpoint::sizes() const {
  if (items.empty()) return kUnknownSizes;
  Sizes sum;
  for (const Item& item : items) {
    const Sizes part = item.sizes();
    sum = {plus(sum.tensor_count, part.tensor_count), plus(sum.param_count, part.param_count),
           saturating_plus(sum.min_param_count, part.min_param_count), plus(sum.logical_bytes, part.logical_bytes),
           plus(sum.stored_bytes, part.stored_bytes)};
  }
  return sum;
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
  bytes += extra_files.size() + files.linked.size() + parts.size() + mentions.size() * 256;
  for (const Item& item : items) {
    bytes += item.stored_bytes.size() * sizeof(Amount) + item.stored_rows.size() + item.imports.is_allowed.size() * 128;
    if (item.tree) bytes += item.tree->memory_bytes() / item.tree.use_count();  // Steps share a tree.
  }
  for (const Metric& metric : metrics) bytes += sizeof(Metric) + metric.name.size();
  for (const Document& document : documents) bytes += document.json.size();
  return bytes;
}

}  // namespace ckptdb::model
