#include "normalise/roles.h"

#include <algorithm>

#include "normalise/vocabulary.h"
#include "util/text.h"

namespace ckptdb::normalise {
namespace {

using model::LeafKind;
using model::RawLeaf;
using model::Role;
using Leaves = std::span<const RawLeaf>;

// The leaves under one key of a node.
struct Child {
  std::string_view key;
  Leaves leaves;
  bool is_leaf;  // It is also one if all that it holds is NNX's `value`.
};

// The children of one node, since a key's meaning can depend on those beside it.
struct Node {
  std::size_t depth;
  std::vector<Child> children;

  Node(Leaves leaves, std::size_t at_depth) : depth(at_depth) {
    while (!leaves.empty()) {
      const auto keys = leaves.front().keys;
      std::size_t count = 1;
      while (count < leaves.size() && leaves[count].keys[depth] == keys[depth]) ++count;
      const bool is_boxed = keys.size() == depth + 2 && is_one_of(keys.back(), {"value", "raw_value"});
      children.push_back({keys[depth], leaves.first(count), count == 1 && (keys.size() == depth + 1 || is_boxed)});
      leaves = leaves.subspan(count);
    }
  }

  template <typename Predicate>
  [[nodiscard]] bool any(Predicate holds) const {
    return std::any_of(children.begin(), children.end(), holds);
  }
  [[nodiscard]] bool has(std::string_view key) const {
    return any([&](const Child& child) { return child.key == key; });
  }
};

// A name is a list that grows down the call stack.
struct NamePart {
  std::string_view text;
  const NamePart* before;
};

// How far into an optimizer's state a node lies.
enum class Stage : std::uint8_t { before_slot, at_label, in_slot, slot_is_last, in_settings };

// What the keys above a node have decided.
struct Context {
  std::optional<Role> role;
  const NamePart* name = nullptr;
  bool at_top = true;        // Only containers and tuple indices lie above.
  bool just_inside = false;  // The last key was the wrapper that gave the role.
  bool holds_state = false;  // This node has wrappers among its children.
  Stage stage = Stage::before_slot;
  model::Text slot;
};

void append_name(std::string& out, const NamePart* part) {
  if (part == nullptr) return;
  append_name(out, part->before);
  if (part->before != nullptr) out += all_digits(part->text) ? '_' : '/';
  out += part->text;
}

bool has_slot_below(const Child& child, std::size_t depth) {
  return std::any_of(child.leaves.begin(), child.leaves.end(), [&](const RawLeaf& leaf) {
    const auto below = leaf.keys.subspan(depth + 1);
    const auto found = std::find_if_not(below.begin(), below.end(), is_optimizer_plumbing);
    return found != below.end() && is_slot(*found);
  });
}

class RoleGuesser {
 public:
  RoleGuesser(Leaves leaves, Arena& text) : leaves_(leaves), text_(text), guesses_(leaves.size()) {}

  std::vector<Guess> guess(std::optional<Role> item_role) && {
    const Context top{.role = item_role, .just_inside = item_role.has_value()};
    if (leaves_.size() == 1 && leaves_[0].keys.empty()) {
      finish_leaf({"", leaves_, true}, 0, top);
    } else {
      visit(leaves_, 0, top);
    }
    for (const std::size_t i : unclaimed_) guess_for_unclaimed(leaves_[i], guesses_[i]);
    return std::move(guesses_);
  }

 private:
  // These depend on the whole tree. Beside a bare optimizer's slots lie its stateless steps and their counts.
  void guess_for_unclaimed(const RawLeaf& leaf, Guess& guess) const {
    const auto path = leaf.keys.first(guess.path_length);
    const bool is_count = !path.empty() && path.back() == "count";
    if (has_bare_optimizer_ && (is_count || leaf.kind == LeafKind::empty) &&
        std::all_of(path.begin(), path.end() - (is_count ? 1 : 0), is_optimizer_plumbing)) {
      guess = {Role::optimizer, guess.path_length, std::nullopt, is_count ? model::Text("count") : std::nullopt};
    } else if (leaf.kind == LeafKind::array && !has_params_) {
      guess.role = Role::param;
    }
  }

  void visit(Leaves leaves, std::size_t depth, Context context) {
    const Node node(leaves, depth);
    if (!context.role) guess_from_siblings(node, context);
    const bool has_moments = node.has("mean") && node.has("var");
    const bool model_is_wrapper = !context.role && context.at_top && is_training_state(node);
    for (const Child& child : node.children) {
      Context inner = context;
      inner.just_inside = inner.holds_state = false;
      inner.at_top &= is_container(child.key) || all_digits(child.key);
      std::optional<std::string_view> name = child.key;
      if (model_is_wrapper && is_model(child.key) && !child.is_leaf && !holds_wrapper(child, depth)) {
        name = enter({Role::param}, child, inner);
      } else if (context.role == Role::optimizer) {
        name = in_optimizer(child, depth, context, inner);
      } else if (const auto wrapper = wrapper_here(child, depth, context)) {
        name = enter(*wrapper, child, inner);
      } else if (const auto role = role_of_key(child, depth, context, has_moments)) {
        inner.role = role;
      } else if (context.holds_state && !child.is_leaf && is_container(child.key)) {
        name.reset();  // Haiku's `state` beside its `params`.
      }
      const NamePart part{name.value_or(""), inner.name};
      if (name) inner.name = &part;
      child.is_leaf ? finish_leaf(child, depth + 1, inner) : visit(child.leaves, depth + 1, inner);
    }
  }

  // Some roles show only in which keys lie side by side.
  void guess_from_siblings(const Node& node, Context& context) {
    context.holds_state = node.any([&](const Child& child) {
      const auto wrapper = wrapper_here(child, node.depth, context);
      return wrapper && wrapper->role != Role::rng;
    });
    if (context.holds_state) {
      while (context.name != nullptr && is_container(context.name->text)) context.name = context.name->before;
    } else if (node.has("summed_variance")) {
      context.role = Role::batch_stats;
    } else if (is_bare_optimizer(node)) {
      has_bare_optimizer_ = true;
      context.role = Role::optimizer;
      while (context.name != nullptr && is_optimizer_plumbing(context.name->text)) context.name = context.name->before;
    }
  }

  // Optax state saved with no `opt_state` above it. A lone `mu` may well be a VAE's layer.
  static bool is_bare_optimizer(const Node& node) {
    if (node.has("inner_states") || node.has("inner_opt_state") || (node.has("inner_state") && node.has("count"))) {
      return true;
    }
    if (!node.any([](const Child& child) { return is_slot(child.key); })) return false;
    const auto above = node.children[0].leaves[0].keys.first(node.depth);
    return node.has("count") || (!above.empty() && std::all_of(above.begin(), above.end(), is_optimizer_plumbing) &&
                                 !node.any([](const Child& child) { return !is_slot(child.key); }));
  }

  // Whether `model` here stands beside training state, and not beside other modules such as `lm_head`.
  static bool is_training_state(const Node& node) {
    const auto is_copy = [](const Child& child) {
      const auto wrapper = as_wrapper(child.key);
      return wrapper && (wrapper->role == Role::optimizer || wrapper->role == Role::ema);
    };
    const auto is_module = [](const Child& child) {
      return !is_model(child.key) && !is_counter(child.key) && !as_wrapper(child.key) &&
             std::any_of(child.leaves.begin(), child.leaves.end(),
                         [](const RawLeaf& leaf) { return leaf.kind == LeafKind::array; });
    };
    return node.any(is_copy) || (node.children.size() > 1 && !node.any(is_module));
  }

  static bool holds_wrapper(const Child& child, std::size_t depth) {
    return std::any_of(child.leaves.begin(), child.leaves.end(),
                       [&](const RawLeaf& leaf) { return leaf.keys[depth + 1] == "params"; });
  }

  // The deeper a key, the likelier that it names a module, so the plainer it has to be.
  static std::optional<Wrapper> wrapper_here(const Child& child, std::size_t depth, const Context& context) {
    if (context.role == Role::rng) return std::nullopt;
    if (context.role && !context.just_inside) {
      if (child.key == "rngs") return Wrapper{Role::rng};
      if (child.is_leaf) return std::nullopt;
      if (child.key == "params") return Wrapper{*context.role};
      return child.key == "batch_stats" && context.role == Role::param ? as_wrapper(child.key) : std::nullopt;
    }
    std::optional<Wrapper> wrapper = as_wrapper(child.key);
    if (!wrapper) return std::nullopt;
    if (context.role) return wrapper_in_wrapper(*wrapper, child, *context.role);
    if (wrapper->role == Role::rng || context.at_top) return wrapper;
    if (child.is_leaf) return std::nullopt;
    if (wrapper->owner.empty() && depth <= 3) return wrapper;
    return wrapper->role == Role::optimizer && has_slot_below(child, depth) ? wrapper : std::nullopt;
  }

  // `params/params`, `ema/params` and `params/batch_stats`.
  static std::optional<Wrapper> wrapper_in_wrapper(Wrapper inner, const Child& child, Role outer) {
    if (!inner.owner.empty() || (child.is_leaf && inner.role != Role::rng)) return std::nullopt;
    if (outer == Role::param && inner.role == Role::ema) return std::nullopt;
    if (inner.role == Role::param || inner.role == Role::ema) inner.role = outer;
    if (inner.role == Role::batch_stats && outer == Role::ema) inner.role = outer;
    return inner;
  }

  // Returns what the wrapper adds to the name.
  std::optional<std::string_view> enter(const Wrapper& wrapper, const Child& child, Context& inner) {
    inner.role = wrapper.role;
    inner.just_inside = true;
    inner.at_top = false;
    has_params_ |= wrapper.role == Role::param;
    if (child.is_leaf) return child.key;
    return wrapper.owner.empty() ? std::nullopt : std::optional(wrapper.owner);
  }

  // Returns what the key adds to the name.
  std::optional<std::string_view> in_optimizer(const Child& child, std::size_t depth, const Context& outer,
                                               Context& inner) {
    const std::string_view key = child.key;
    if (outer.stage == Stage::in_slot || (outer.stage == Stage::slot_is_last && !child.is_leaf)) {
      return key == "params" && !child.is_leaf ? std::nullopt : std::optional(key);
    }
    if (child.is_leaf) {
      if (!all_digits(key)) inner.slot = key;
      if (outer.stage != Stage::slot_is_last) inner.name = nullptr;
    } else if (outer.stage == Stage::in_settings || key.starts_with("hyperparams")) {
      inner.stage = Stage::in_settings;
    } else if (outer.stage == Stage::at_label || is_optimizer_plumbing(key)) {
      inner.stage = key == "inner_states" ? Stage::at_label : Stage::before_slot;
    } else if (outer.just_inside && is_one_of(key, {"target", "model"}) && !has_slot_below(child, depth)) {
      return enter({Role::param}, child, inner);  // T5X's and NNX's optimizers hold the weights too.
    } else if (key == "param_states") {
      inner.stage = Stage::slot_is_last;
    } else if (!is_slot(key) && has_slot_below(child, depth)) {
      return key;  // One of several optimizers: `opt_state/actor/0/mu`.
    } else {
      inner.slot = key;
      inner.stage = Stage::in_slot;
    }
    return std::nullopt;
  }

  static std::optional<Role> role_of_key(const Child& child, std::size_t depth, const Context& context,
                                         bool has_moments) {
    const RawLeaf& leaf = child.leaves[0];
    const bool is_unclaimed = !context.role;
    // Linen keeps statistics out of `params`; NNX's state, whose leaves are boxed, has them among the weights.
    if (is_unclaimed || (context.role == Role::param && leaf.keys.size() > depth + 1 && child.is_leaf)) {
      const bool is_moment = child.is_leaf && is_one_of(child.key, {"mean", "var"}) && leaf.kind == LeafKind::array &&
                             (has_moments || (depth > 0 && is_normalisation_layer(leaf.keys[depth - 1])));
      if (is_moment || is_running_statistic(child.key)) return Role::batch_stats;
    }
    if (!child.is_leaf || !leaf.is_tensor()) return std::nullopt;
    if (leaf.is_random_key) return Role::rng;
    const bool is_beside_state = depth == 0 || (is_unclaimed && (context.at_top || context.holds_state));
    if (is_random_key(child.key) && (leaf.dtype ? leaf.dtype == "uint32" : is_beside_state)) return Role::rng;
    const std::optional<model::Shape>& shape = leaf.shape ? leaf.shape : leaf.write_shape;
    if (child.key == "count" && depth > 0 && !context.holds_state) return std::nullopt;
    const bool may_count = !shape || shape->empty() || leaf.dtype.value_or("").starts_with("int");
    return is_beside_state && may_count && is_counter(child.key) ? std::optional(Role::counter) : std::nullopt;
  }

  void finish_leaf(const Child& child, std::size_t path_length, const Context& context) {
    const std::size_t index = child.leaves.data() - leaves_.data();
    Guess& guess = guesses_[index];
    guess = {.role = context.role.value_or(Role::other), .path_length = path_length, .slot = context.slot};
    if (!context.role) unclaimed_.push_back(index);
    if (child.leaves[0].kind == LeafKind::string && context.role != Role::optimizer) guess.role = Role::other;
    if (context.name == nullptr) return;
    name_.clear();
    append_name(name_, context.name);
    guess.name = text_.keep(name_);
  }

  Leaves leaves_;
  Arena& text_;
  std::vector<Guess> guesses_;
  std::vector<std::size_t> unclaimed_;
  std::string name_;
  bool has_params_ = false;
  bool has_bare_optimizer_ = false;
};

}  // namespace

std::optional<Role> role_of_item(std::string_view name, bool stands_alone) {
  if (name.ends_with("random_key")) return Role::rng;
  const std::optional<Wrapper> wrapper = as_wrapper(name);
  // An item named `params` often holds a whole variable dict, or more.
  if (!wrapper || wrapper->role == Role::param || (stands_alone && !wrapper->owner.empty())) return std::nullopt;
  return wrapper->role;
}

std::vector<Guess> guess_roles(Leaves leaves, std::optional<Role> item_role, Arena& text) {
  return RoleGuesser(leaves, text).guess(item_role);
}

}  // namespace ckptdb::normalise
