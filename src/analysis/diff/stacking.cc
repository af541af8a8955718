#include "analysis/diff/stacking.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "analysis/inspect/name_folding.h"
#include "util/location.h"

namespace ckptdb::analysis {
namespace {

// Tensors whose names differ only in one number.
struct NumberedGroup {
  model::Role role;
  std::optional<std::string> slot;
  std::string shape;
  std::string before_number;
  std::string after_number;

  auto operator<=>(const NumberedGroup&) const = default;
};

std::map<NumberedGroup, std::vector<const LeafRow*>> numbered_groups(const std::vector<const LeafRow*>& tensors) {
  std::map<NumberedGroup, std::vector<const LeafRow*>> groups;
  for (const LeafRow* tensor : tensors) {
    if (!tensor->name || !tensor->shape.whole) continue;
    const std::string& name = *tensor->name;
    for (const std::string_view number : numbers_in(name)) {
      const std::size_t start = number.data() - name.data();
      groups[{tensor->role, tensor->slot, *tensor->shape.whole, name.substr(0, start),
              name.substr(start + number.size())}]
          .push_back(tensor);
    }
  }
  return groups;
}

std::optional<std::int64_t> axis_of_layers(const LeafRow& stacked, const NumberedGroup& group, std::int64_t count) {
  const std::vector<std::int64_t> whole = extents_of(*stacked.shape.whole);
  const std::vector<std::int64_t> layer = extents_of(group.shape);
  for (std::int64_t axis = 0; axis <= std::ssize(layer); ++axis) {
    std::vector<std::int64_t> expected = layer;
    expected.insert(expected.begin() + axis, count);
    if (expected == whole) return axis;
  }
  return std::nullopt;
}

}  // namespace

std::vector<Stack> take_stacks(std::vector<const LeafRow*>& stacked, std::vector<const LeafRow*>& separate) {
  std::multimap<std::string_view, const LeafRow*> by_last_part;
  for (const LeafRow* tensor : stacked) {
    if (tensor->name && tensor->shape.whole) by_last_part.emplace(name_of(*tensor->name), tensor);
  }
  std::vector<Stack> stacks;
  std::set<const LeafRow*> taken;
  for (const auto& [group, layers] : numbered_groups(separate)) {
    if (layers.size() < 2 || !group.after_number.starts_with('/') || taken.contains(layers.front())) continue;
    const auto [first, end] = by_last_part.equal_range(name_of(group.after_number));
    for (auto one = first; one != end; ++one) {
      const LeafRow& tensor = *one->second;
      const bool is_alike =
          tensor.role == group.role && tensor.slot == group.slot && tensor.name->ends_with(group.after_number);
      const Amount axis =
          is_alike && !taken.contains(&tensor) ? axis_of_layers(tensor, group, std::ssize(layers)) : std::nullopt;
      if (!axis) continue;
      stacks.push_back({&tensor, layers, *axis});
      taken.insert(&tensor);
      taken.insert(layers.begin(), layers.end());
      break;
    }
  }
  for (auto* side : {&stacked, &separate})
    std::erase_if(*side, [&](const LeafRow* one) { return taken.contains(one); });
  return stacks;
}

}  // namespace ckptdb::analysis
