#include "normalise/build_tree.h"

#include <algorithm>
#include <optional>
#include <string_view>
#include <unordered_map>

#include "model/raw_tree.h"
#include "model/words.h"
#include "normalise/dotted_keys.h"
#include "normalise/packed_weights.h"
#include "normalise/vocabulary.h"
#include "util/huge_pages.h"
#include "util/key_joiner.h"
#include "util/text.h"

namespace ckptdb::normalise {
namespace {

// Where the digits of a layer's number are in a name.
struct LayerDigits {
  std::size_t start;
  std::size_t size;
};

// Whether a name's layers are stacked on one axis. For `a/b/block_3/w`, `above` is `a/b/` and `stem` is `block`.
bool is_stacked(std::string_view above, std::string_view stem) {
  while (!above.empty()) {
    const std::size_t slash = above.find('/');
    const std::string_view part = above.substr(0, slash);
    above.remove_prefix(slash + 1);
    // In `layers/block_3`, `layers` only names a list of separate layers.
    if (words::kStack.has(part)) return !above.empty() || !words::kLayer.has(lowercase(stem));
  }
  return false;
}

// Finds the first layer number in `name`, such as the 3 of `block_3`. Weights that are stacked on an axis have none.
std::optional<LayerDigits> find_layer(std::string_view name) {
  for (std::size_t at = name.find('_'); at != std::string_view::npos; at = name.find('_', at + 1)) {
    const std::size_t end = at + 1 + leading_digits(name.substr(at + 1)).size();
    if (end == at + 1 || (end < name.size() && name[end] != '/')) continue;
    const std::size_t part = name.rfind('/', at) + 1;
    const std::string_view stem = name.substr(part, at - part);
    if (is_stacked(name.substr(0, part), stem) || (end == name.size() && words::kGeneratedName.has(stem)))
      return std::nullopt;
    return LayerDigits{at + 1, end - at - 1};
  }
  return std::nullopt;
}

class TreeBuilder {
 public:
  explicit TreeBuilder(std::span<const model::RoleRule> rules) : rules_(rules) {}

  model::Tree build(std::span<const model::RawLeaf> leaves, std::optional<model::Role> item_role, KeyStyle style) && {
    const Guesses guesses = guess(leaves, item_role, style);
    tree_.declares_params = guesses.declares_params;
    tree_.params_are_ema = guesses.params_are_ema;
    reserve_to_fill(tree_.leaves, leaves.size());
    tree_.structure = tree_.param_shapes = Hash();
    for (std::size_t i = 0; i < leaves.size(); ++i) add(leaves[i], with_stated_role(leaves[i], guesses.leaves[i]));
    count_packed_weights(leaves, tree_);
    if (has_uncounted_weight_) tree_.totals[model::index_of(model::Role::param)].elements.reset();
    return std::move(tree_);
  }

 private:
  Guesses guess(std::span<const model::RawLeaf> leaves, std::optional<model::Role> item_role, KeyStyle style) {
    if (style == KeyStyle::nested) return guess_roles(leaves, item_role, tree_.text);
    if (style == KeyStyle::dotted) return guess_dotted_roles(leaves, item_role, tree_.text);
    Guesses guesses{.declares_params = true};
    for (const model::RawLeaf& leaf : leaves)
      guesses.leaves.push_back({leaf.stated != nullptr ? model::Role::param : model::Role::other, leaf.keys.size()});
    return guesses;
  }

  Guess with_stated_role(const model::RawLeaf& raw, Guess guess) {
    if (raw.stated == nullptr) return guess;
    // A tied weight inside an EMA or a copy of the model keeps the role of that EMA or copy.
    if (raw.stated->role == model::Role::copy && guess.role != model::Role::param) return guess;
    // The keys below an Optax state still tell its slots and their weights.
    if (raw.stated->role == guess.role && !raw.stated->name && !raw.stated->slot) return guess;
    guess.role = raw.stated->role;
    if (raw.stated->name || guess.role == model::Role::optimizer) {
      guess.name = raw.stated->name ? name_from_dotted(*raw.stated->name, tree_.text) : model::Text();
    }
    if (raw.stated->slot) guess.slot = raw.stated->slot;
    return guess;
  }

  [[gnu::flatten]] void add(const model::RawLeaf& raw, const Guess& guess) {
    model::Leaf leaf{.keys = keys_json(raw.keys),
                     .path = tree_.text.keep(paths_.join_between(raw.keys.first(guess.path_length)))};
    const std::optional<model::Role> ruled = overridden_role(leaf.path);
    tree_.has_params_by_rule |= ruled == model::Role::param;
    leaf.role = ruled.value_or(guess.role);
    has_uncounted_weight_ |= leaf.role == model::Role::param && raw.stated != nullptr && raw.stated->is_uncounted;
    name(leaf, guess);
    const auto [type_hash, type] = *intern_type(raw);
    leaf.type = type;
    count(leaf, tree_.types[type]);
    tree_.identity += hasher_.add(leaf.keys)
                          .add(model::index_of(leaf.role))
                          .add(leaf.name.value_or("\n"))
                          .add(leaf.slot.value_or("\n"))
                          .add(type_hash)
                          .finish();
    tree_.leaves.push_back(leaf);
  }

  std::string_view keys_json(std::span<const std::string_view> keys) {
    scratch_.assign(1, '[');
    return tree_.text.keep((scratch_ += json_keys_.join_between(keys)) += ']');
  }

  [[nodiscard]] std::optional<model::Role> overridden_role(std::string_view path) const {
    for (const model::RoleRule& rule : rules_) {
      if (glob_matches(rule.glob, std::string(path))) return rule.role;
    }
    return std::nullopt;
  }

  void name(model::Leaf& leaf, const Guess& guess) {
    using model::Role;
    if (leaf.role == Role::optimizer) {
      leaf.name = guess.name;
      leaf.slot = keep(guess.slot);
    } else if (leaf.role == Role::param || leaf.role == Role::ema || leaf.role == Role::batch_stats ||
               leaf.role == Role::copy) {
      leaf.name = guess.name.value_or(leaf.path);
    }
    leaf.pattern = leaf.name;
    const std::string_view text = leaf.name.value_or("");
    if (const std::optional<LayerDigits> digits = find_layer(text)) {
      leaf.layer = parse_digits(text.substr(digits->start, digits->size));
      scratch_ = text;
      leaf.pattern = tree_.text.keep(scratch_.replace(digits->start, digits->size, "*"));
    }
  }

  using LeafTypes = std::unordered_map<Hash, std::uint32_t, HashOfHash>;

  LeafTypes::const_iterator intern_type(const model::RawLeaf& raw) {
    hasher_.add(static_cast<std::uint64_t>(raw.is_tensor())).add(raw.shape ? -1 : raw.min_elements.value_or(-1));
    if (raw.packed_bytes) hasher_.add(*raw.packed_bytes);
    for (const model::Text& text : {raw.value_type, raw.dtype, raw.mesh, raw.partition_spec}) {
      hasher_.add(text.value_or("\n"));
    }
    for (const std::optional<model::Shape>& shape : {raw.shape, raw.write_shape}) {
      hasher_.add(shape ? shape->size() + 1 : 0);
      for (const std::int64_t extent : shape.value_or(model::Shape())) hasher_.add(extent);
    }
    const auto [type, is_new] = types_.try_emplace(hasher_.finish(), tree_.types.size());
    if (is_new) tree_.types.push_back(make_type(raw));
    return type;
  }

  [[gnu::noinline]] model::LeafType make_type(const model::RawLeaf& raw) {
    model::LeafType type{.is_tensor = raw.is_tensor(),
                         .value_type = keep(raw.value_type),
                         .dtype = keep(raw.dtype),
                         .shape = shape_json(raw.shape),
                         .write_shape = shape_json(raw.write_shape),
                         .min_elements = raw.min_elements,
                         .mesh = keep(raw.mesh),
                         .partition_spec = keep(raw.partition_spec)};
    if (const auto& known = raw.shape ? raw.shape : raw.write_shape) type.rank = known->size();
    if (raw.shape) type.min_elements = type.elements = model::element_count(*raw.shape);
    if (raw.dtype) type.logical_bytes = times(type.elements, model::dtype_bytes(*raw.dtype));
    if (raw.packed_bytes) type.logical_bytes = raw.packed_bytes;
    return type;
  }

  model::Text keep(model::Text text) { return text ? tree_.text.keep(*text) : text; }

  model::Text shape_json(const std::optional<model::Shape>& shape) {
    if (!shape) return std::nullopt;
    scratch_.clear();
    append_json_list(scratch_, *shape);
    return tree_.text.keep(scratch_);
  }

  // Users compare `structure` across releases, so the inputs of that hash must never change.
  void count(const model::Leaf& leaf, const model::LeafType& type) {
    if (type.is_tensor && (!type.shape || !type.dtype)) tree_.structure.reset();
    if (tree_.structure) {
      *tree_.structure += hasher_.add(leaf.keys).add(type.shape.value_or("")).add(type.dtype.value_or("")).finish();
    }
    if (!type.is_tensor) return;

    tree_.totals[model::index_of(leaf.role)] += {1, type.elements, type.min_elements.value_or(0), type.logical_bytes};
    if (leaf.role != model::Role::param) return;
    if (!type.shape) {
      tree_.param_shapes.reset();
    } else if (tree_.param_shapes) {
      *tree_.param_shapes += hasher_.add(leaf.name.value_or("")).add(*type.shape).finish();
    }
  }

  std::span<const model::RoleRule> rules_;
  model::Tree tree_;
  LeafTypes types_;
  Hasher hasher_;
  KeyJoiner json_keys_{append_json_string, ','};
  KeyJoiner paths_{KeyJoiner::verbatim, '/'};
  std::string scratch_;
  bool has_uncounted_weight_ = false;
};

}  // namespace

model::Tree build_tree(std::span<const model::RawLeaf> leaves, const model::ItemHints& hints, KeyStyle style) {
  return TreeBuilder(hints.rules).build(leaves, hints.role, style);
}

}  // namespace ckptdb::normalise
