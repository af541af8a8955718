#include "analysis/inspect/tree_lines.h"

#include <algorithm>
#include <map>
#include <set>

#include "analysis/inspect/name_folding.h"
#include "util/hash.h"
#include "util/human.h"
#include "util/text.h"

namespace ckptdb::analysis {
namespace {

struct TreeNode {
  std::string_view key;
  const LeafRow* leaf = nullptr;
  std::vector<TreeNode> children;
  std::map<std::string_view, std::size_t> branches;  // Places in `children`.

  // Of all that is at or below it. Its own key is in none of them.
  TensorTotals totals;
  model::Role first_role = model::Role::other;
  Hash shapes, dtypes, sharding, roles, names;
  std::optional<std::string_view> only_dtype;  // Empty if there are several.
  std::optional<std::string_view> only_slot;   // Empty unless all its tensors are one slot of weights that are drawn.
};

void insert_leaf(TreeNode& top, std::string_view path, const LeafRow& leaf) {
  constexpr int kDeepest = 64;  // The rest of a path stays in one piece, which bounds the recursion.
  TreeNode* node = &top;
  for (int depth = 0; depth < kDeepest && contains(path, "/"); ++depth) {
    const std::string_view key = path.substr(0, path.find('/'));
    const auto [branch, is_new] = node->branches.try_emplace(key, node->children.size());
    if (is_new) node->children.push_back({key});
    node = &node->children[branch->second];
    path.remove_prefix(key.size() + 1);
  }
  node->children.push_back({path, &leaf});
}

void keep_if_same(std::optional<std::string_view>& only, std::optional<std::string_view> next) {
  if (next) only = only.value_or(*next) == *next ? *next : "";
}

void summarise_node(TreeNode& node, const std::set<std::string_view>& weights) {
  Hasher hasher;
  if (const LeafRow* leaf = node.leaf) {
    node.totals = leaf->totals;
    node.shapes = hash_of(leaf->is_tensor ? leaf->shape.text() : leaf->value_type.value_or(""));
    node.dtypes = hash_of(leaf->dtype.value_or(""));
    node.sharding = hasher.add(leaf->mesh.value_or("")).add(leaf->partition_spec.value_or("")).finish();
    node.roles = hash_of(to_string(leaf->role));
    node.names = hash_of(leaf->name.value_or(leaf->path_in_checkpoint()));
    node.first_role = leaf->role;
    if (leaf->is_tensor) {
      node.only_dtype = leaf->dtype ? std::string_view(*leaf->dtype) : "";
      node.only_slot = leaf->slot && leaf->name && weights.contains(*leaf->name) ? std::string_view(*leaf->slot) : "";
    }
  }
  for (TreeNode& child : node.children) {
    summarise_node(child, weights);
    node.totals += child.totals;
    for (const auto part :
         {&TreeNode::shapes, &TreeNode::dtypes, &TreeNode::sharding, &TreeNode::roles, &TreeNode::names}) {
      node.*part += hasher.add(child.key).add(child.*part).finish();
    }
    node.first_role = std::min(node.first_role, child.first_role);
    keep_if_same(node.only_dtype, child.only_dtype);
    keep_if_same(node.only_slot, child.only_slot);
  }
}

// Nodes that are alike, and drawn as one.
struct Siblings {
  std::string label;
  std::vector<const TreeNode*> nodes;
};

class TreeDrawer {
 public:
  explicit TreeDrawer(bool folds) : folds_(folds) {}

  std::vector<TreeLine> draw(const TreeNode& top) && {
    has_one_top_ = top.children.size() == 1;
    for (Siblings& siblings : children_of({"", {&top}})) draw_siblings(std::move(siblings), "");
    return std::move(lines_);
  }

 private:
  struct Drawn {
    std::string path;
    const TreeNode* node;
  };

  // The parents are alike, so their children come in the same order.
  [[nodiscard]] std::vector<Siblings> children_of(const Siblings& parents) const {
    const std::vector<TreeNode>& children = parents.nodes[0]->children;
    std::map<Hash, std::vector<std::size_t>> alike;
    for (std::size_t i = 0; i < children.size(); ++i) {
      const TreeNode& child = children[i];
      Hasher hasher;
      hasher.add(child.shapes).add(child.dtypes).add(child.sharding).add(child.roles).add(folds_ ? 0 : i);
      alike[hasher.finish()].push_back(i);
    }
    std::vector<Siblings> groups;
    for (const auto& [hash, places] : alike) {
      std::vector<std::string_view> keys;
      for (const std::size_t place : places) keys.push_back(children[place].key);
      for (FoldedName& folded : fold_names(keys)) {
        Siblings& group = groups.emplace_back(Siblings{std::move(folded.text)});
        for (const TreeNode* parent : parents.nodes) {
          for (const std::size_t member : folded.members) group.nodes.push_back(&parent->children[places[member]]);
        }
        if (group.nodes[0]->leaf == nullptr) group.label += '/';
      }
    }
    std::sort(groups.begin(), groups.end(), [](const Siblings& a, const Siblings& b) {
      return std::pair(a.nodes[0]->first_role, a.nodes[0]) < std::pair(b.nodes[0]->first_role, b.nodes[0]);
    });
    return groups;
  }

  // A small branch is like many others by chance, so it counts as a copy only if its weights have the same names.
  const Drawn* original_of(const TreeNode& node, const std::string& path) {
    constexpr std::int64_t kTooLargeForChance = 8;
    if (node.totals.tensors.value < 2) return nullptr;
    const auto [namesake, has_new_names] = drawn_.try_emplace({node.shapes, node.names}, Drawn{path, &node});
    if (!has_new_names) return &namesake->second;
    if (node.totals.tensors.value < kTooLargeForChance) return nullptr;
    const auto [twin, has_new_shapes] = drawn_.try_emplace({node.shapes, Hash()}, Drawn{path, &node});
    if (has_new_shapes) return nullptr;
    return &(namesake->second = twin->second);
  }

  // What is said in place of drawing a branch, if a few words will do.
  std::string summary_of(const TreeNode& node, const std::string& path) {
    constexpr std::int64_t kFewestSlots = 5;
    if (!folds_ || node.children.size() < 2) return "";
    const Drawn* original = original_of(node, path);
    const bool is_recast = original != nullptr && node.dtypes != original->node->dtypes;
    if (original != nullptr && !(is_recast && node.only_dtype.value_or("").empty())) {
      std::vector<std::string> but;
      if (is_recast) but.push_back("in " + std::string(*node.only_dtype));
      if (node.sharding != original->node->sharding) but.emplace_back("sharded otherwise");
      return "like " + original->path + (but.empty() ? "" : " but " + joined(but, " and "));
    }
    // Factored, masked or quantised optimizer state follows the weights in name only.
    if (node.only_slot.value_or("").empty() || node.totals.tensors.value < kFewestSlots) return "";
    return "for " + counted(node.totals.tensors.value, "weight");
  }

  void draw_siblings(Siblings siblings, const std::string& parent_path) {
    TreeLine line{has_more_};
    for (const TreeNode* node : siblings.nodes) line.totals += node->totals;
    std::vector<Siblings> children;
    // A chain of only children takes one line.
    for (;; siblings = std::move(children[0])) {
      const TreeNode& node = *siblings.nodes[0];
      line.label += siblings.label;
      line.leaf = node.leaf;
      line.summary = summary_of(node, parent_path + line.label);
      children = line.summary.empty() ? children_of(siblings) : std::vector<Siblings>();
      if (children.size() != 1) break;
    }
    const std::string path = lines_.empty() && has_one_top_ ? "" : parent_path + line.label;
    lines_.push_back(std::move(line));
    for (std::size_t i = 0; i < children.size(); ++i) {
      has_more_.push_back(i + 1 < children.size());
      draw_siblings(std::move(children[i]), path);
      has_more_.pop_back();
    }
  }

  bool folds_;
  bool has_one_top_ = false;  // Then paths need not repeat it.
  std::vector<bool> has_more_;
  std::map<std::pair<Hash, Hash>, Drawn> drawn_;
  std::vector<TreeLine> lines_;
};

// Keys with slashes, and items beside keys, can arrive in another order than that of their parts.
void sort_children(TreeNode& node) {
  const auto in_order = [](const TreeNode& a, const TreeNode& b) {
    if (a.key == b.key) return std::pair(a.shapes, a.dtypes) < std::pair(b.shapes, b.dtypes);
    return natural_less(a.key, b.key);
  };
  if (!std::is_sorted(node.children.begin(), node.children.end(), in_order)) {
    std::stable_sort(node.children.begin(), node.children.end(), in_order);
  }
  for (TreeNode& child : node.children) sort_children(child);
}

}  // namespace

std::vector<TreeLine> tree_lines(const std::vector<LeafRow>& leaves, bool folds) {
  std::vector<std::string> paths;
  paths.reserve(leaves.size());
  TreeNode top;
  for (const LeafRow& leaf : leaves) insert_leaf(top, paths.emplace_back(leaf.path_in_checkpoint()), leaf);
  std::set<std::string_view> weights;
  for (const LeafRow& leaf : leaves) {
    if (leaf.role == model::Role::param && leaf.name) weights.insert(*leaf.name);
  }
  summarise_node(top, weights);
  sort_children(top);
  return TreeDrawer(folds).draw(top);
}

}  // namespace ckptdb::analysis
