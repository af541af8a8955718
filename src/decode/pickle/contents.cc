#include "decode/pickle/contents.h"

#include <fmt/format.h>

#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "decode/pickle/tensor_reader.h"
#include "decode/pickle/values.h"
#include "util/limits.h"
#include "util/memory_gate.h"
#include "util/text.h"

namespace ckptdb::pickle {
namespace {

// Values can be shared, so a short pickle can describe a vast tree. Real ones share little beyond tied weights.
constexpr std::int64_t kStepsPerSlot = 8;
constexpr std::int64_t kSpareSteps = 4096;
// A leaf costs far more than a step. A tensor takes 15 slots or more, so each may still be listed many times.
constexpr std::int64_t kStepsPerLeaf = 16;

// A longer dict is not searched for the keys that mark an optimizer.
constexpr std::size_t kMostOptimizerEntries = 32;
constexpr std::size_t kMostTextKeys = 32;

bool fits_its_storage(const Tensor& tensor, const Storage& storage) {
  const Amount needed = tensor.end_byte();
  if (!needed || (storage.place != Storage::Place::outside && *needed > storage.extent.length)) return false;
  return *needed <= storage.bytes.value_or(*needed);
}

class Walker {
 public:
  explicit Walker(const Document& document)
      : document_(document),
        tensors_(document, contents_),
        visits_(document.nodes.size()),
        steps_left_(kStepsPerSlot * std::ssize(document.slots) + kSpareSteps) {}

  Contents walk() && {
    contents_.tensors.reserve(contents_.storages.size());
    const Value root = document_.root();
    visit(root);
    check_sizes(contents_);
    contents_.has_optimizer = optimizer_count_ > 0;
    const Value top = root.entries();
    for (std::size_t i = 0; i < top.entry_count() && contents_.text_keys.size() < kMostTextKeys; ++i) {
      if (top.value(i).kind() != Kind::text) continue;
      if (const model::Text key = as_key(top.key(i), contents_.text)) contents_.text_keys.push_back(*key);
    }
    return std::move(contents_);
  }

 private:
  enum class Visit : std::uint8_t { allowed, under_way, needless };

  // A key becomes text only once a tensor is found below it.
  struct Level {
    Value key;  // It is absent in a sequence.
    std::size_t position;
  };

  bool spend(std::int64_t steps) {
    steps_left_ -= steps;
    if (steps_left_ < 0) stop("The pickle refers to the same values more often than the limit allows");
    return !contents_.error;
  }

  void stop(std::string_view why) {
    if (!contents_.error) contents_.error = Error{Cause::limit, std::string(why)};
  }

  void visit(Value value) {
    if (value.kind() < Kind::tuple || visits_[value.ref()] != Visit::allowed) return;
    if (value.kind() >= Kind::object) {
      if (const std::optional<Tensor> tensor = tensors_.read(value)) return add(*tensor);
    }
    within(value, [&] {
      if (value.kind() == Kind::dict) return visit_entries(value);
      value.kind() == Kind::object ? visit_object(value) : visit_elements(value);
    });
  }

  // Guards against cycles and depth, and remembers what holds no tensor.
  template <typename Function>
  void within(Value value, const Function& visit_children) {
    if (depth_ == limits::kNestingDepth) return stop("The tree is nested too deep");
    const std::size_t before = contents_.tensors.size();
    ++depth_;
    visits_[value.ref()] = Visit::under_way;
    visit_children();
    if (contents_.tensors.size() == before) visits_[value.ref()] = Visit::needless;
    if (visits_[value.ref()] == Visit::under_way) visits_[value.ref()] = Visit::allowed;
    --depth_;
  }

  template <typename Function>
  void under(Level level, const Function& function) {
    path_.push_back(level);
    function();
    path_.pop_back();
    if (key_ends_.size() > path_.size()) {
      key_ends_.pop_back();
      keys_.resize(key_ends_.empty() ? 0 : key_ends_.back());
    }
  }

  void visit_under(Level level, Value value) {
    contents_.has_other_values |= value.kind() < Kind::tuple;
    if (value.kind() >= Kind::tuple) under(level, [&] { visit(value); });
  }

  void visit_elements(Value sequence) {
    const Value no_key(document_, Document::kAbsent);
    for (std::size_t i = 0; i < sequence.size() && spend(1); ++i) visit_under({no_key, i}, sequence.at(i));
  }

  void visit_entries(Value dict) {
    const bool may_be_optimizer = dict.entry_count() <= kMostOptimizerEntries && !slot_;
    const Value groups = may_be_optimizer ? dict["param_groups"] : dict.empty_tuple();
    for (std::size_t i = 0; i < dict.entry_count() && spend(1); ++i) {
      if (groups.size() > 0 && dict.key(i).text() == "state" && dict.value(i).entries().exists()) {
        under({dict.key(i), i}, [&] { visit_optimizer_state(dict.value(i).entries(), groups); });
      } else {
        visit_under({dict.key(i), i}, dict.value(i));
      }
    }
  }

  // A group has `param_names` if the optimizer was given named parameters.
  std::unordered_map<std::int64_t, Value> names_by_number(Value groups) {
    std::unordered_map<std::int64_t, Value> names;
    for (std::size_t g = 0; g < groups.size() && spend(1 + std::int64_t(groups.at(g).entry_count())); ++g) {
      const Value numbers = groups.at(g)["params"];
      const Value texts = groups.at(g)["param_names"];
      for (std::size_t i = 0; texts.size() == numbers.size() && i < texts.size() && spend(1); ++i) {
        if (const Amount number = numbers.at(i).integer()) names.emplace(*number, texts.at(i));
      }
    }
    return names;
  }

  void visit_optimizer_state(Value state, Value groups) {
    const std::unordered_map<std::int64_t, Value> names = names_by_number(groups);
    slot_depth_ = path_.size() + 1;
    for (std::size_t i = 0; i < state.entry_count() && spend(1); ++i) {
      const auto named = names.find(state.key(i).integer().value_or(-1));
      const Value name = named != names.end() ? named->second : state.key(i);
      slot_ = {.optimizer = optimizer_count_, .weight = static_cast<std::uint32_t>(i)};
      if (name.is_string() && state.value(i).entries().exists()) slot_->weight_name = as_key(name, contents_.text);
      visit_under({state.key(i), i}, state.value(i));
    }
    slot_.reset();
    ++optimizer_count_;
  }

  bool is_module(Value object) {
    const Value state = object.state();
    return spend(std::int64_t(state.entry_count())) && state["_parameters"].entries().exists() &&
           state["_modules"].entries().exists();
  }

  void visit_object(Value object) {
    contents_.has_other_values |= object.callable().name() != "OrderedDict";
    if (is_module(object)) return visit_module(object.state(), "");
    // The arrays inside a table are its columns, and an estimator does not say which of its arrays it has learnt.
    const std::string_view module = object.callable().module();
    if (module.starts_with("pandas") || module.starts_with("sklearn")) {
      contents_.has_closed_objects = true;
      return;
    }
    // Each of Optax's classes is an optimizer's state, except that `LookaheadParams` holds weights.
    const bool was_in_optax_state = is_in_optax_state_;
    is_in_optax_state_ |= module.starts_with("optax") && !object.callable().name().ends_with("Params");
    visit_members(object);
    is_in_optax_state_ = was_in_optax_state;
  }

  void visit_members(Value object) {
    const Value arguments = object.arguments();
    if (object.callable().name() == "OrderedDict") {
      // Python 2 passes the entries as pairs.
      const Value pairs = arguments.at(0);
      for (std::size_t i = 0; i < pairs.size() && spend(1); ++i) visit_under({pairs.at(i).at(0), i}, pairs.at(i).at(1));
      const bool was_in_state_dict = std::exchange(is_in_state_dict_, object.state()["_metadata"].exists());
      visit(object.entries());
      is_in_state_dict_ = was_in_state_dict;
      return;
    }
    if (object.entries().entry_count() > 0) return visit(object.entries());
    if (object.elements().size() > 0) return visit(object.elements());

    // An object with `__slots__` has two dicts of attributes.
    const Value state = object.state();
    const bool has_slots = state.size() == 2 && state.at(1).kind() == Kind::dict && state.at(0).kind() != Kind::object;
    visit(has_slots ? state.at(0) : state);
    if (has_slots) visit(state.at(1));
    // A FrozenDict is its one argument, and a named tuple is all of them.
    visit(arguments.size() == 1 && arguments.at(0).kind() == Kind::dict ? arguments.at(0) : arguments);
    // Objects refer to one another freely, and so each is listed only where it is first met.
    visits_[object.ref()] = Visit::needless;
  }

  // Its other attributes are passed over, since an RNN repeats its weights there.
  void visit_module(Value state, const std::string& prefix) {
    add_members(state["_parameters"].entries(), prefix, false);
    add_members(state["_buffers"].entries(), prefix, true);
    const Value children = state["_modules"].entries();
    for (std::size_t i = 0; i < children.entry_count() && spend(1); ++i) {
      const Value child = children.value(i);
      if (child.kind() != Kind::object || visits_[child.ref()] != Visit::allowed || !is_module(child)) continue;
      within(child, [&] { visit_module(child.state(), fmt::format("{}{}.", prefix, key_text({children.key(i), i}))); });
    }
  }

  void add_members(Value members, const std::string& prefix, bool are_buffers) {
    for (std::size_t i = 0; i < members.entry_count() && spend(1); ++i) {
      std::optional<Tensor> tensor = tensors_.read(members.value(i));
      if (!tensor) continue;
      tensor->is_in_module = true;
      tensor->is_buffer = are_buffers;
      add(*tensor, contents_.text.keep(prefix + std::string(key_text({members.key(i), i}))));
    }
  }

  // A key that is an object is known by its position.
  std::string_view key_text(const Level& level) {
    if (const model::Text text = as_key(level.key, contents_.text)) return *text;
    return contents_.text.keep(fmt::format("{}{}", level.key.exists() ? "#" : "", level.position));
  }

  // A flattened Flax tree has a tuple of keys for each array.
  void spell_path() {
    while (key_ends_.size() < path_.size()) {
      const Level& level = path_[key_ends_.size()];
      const std::size_t parts = level.key.size() <= limits::kRank ? level.key.size() : 0;
      for (std::size_t i = 0; i < parts; ++i) keys_.push_back(key_text({level.key.at(i), level.position}));
      if (parts == 0) keys_.push_back(key_text(level));
      key_ends_.push_back(keys_.size());
    }
  }

  void add(Tensor tensor, model::Text last_key = std::nullopt) {
    spell_path();
    if (last_key) keys_.push_back(*last_key);
    tensor.keys = contents_.text.keep(keys_);
    if (last_key) keys_.pop_back();
    tensor.is_in_state_dict = is_in_state_dict_;
    tensor.is_in_optax_state = is_in_optax_state_;
    tensor.slot = slot_;
    if (slot_ && path_.size() > slot_depth_) tensor.slot->name = keys_[key_ends_[slot_depth_] - 1];

    for (const std::string_view key : tensor.keys) key_bytes_ += key.size();
    const std::size_t bytes = key_bytes_ + contents_.text.bytes() + contents_.tensors.size() * sizeof(Tensor);
    if (bytes > limits::kLeafKeyBytes) stop("The tree has more leaves, or longer names, than the limits allow");
    if (!spend(kStepsPerLeaf)) return;
    MemoryGate::admit(bytes);
    contents_.tensors.push_back(tensor);
  }

  const Document& document_;
  Contents contents_;
  TensorReader tensors_;
  std::vector<Visit> visits_;  // One for each node.
  std::int64_t steps_left_;
  std::size_t depth_ = 0;
  std::size_t key_bytes_ = 0;
  bool is_in_state_dict_ = false;
  bool is_in_optax_state_ = false;

  std::vector<Level> path_;
  std::vector<std::string_view> keys_;  // The start of path_, as text.
  std::vector<std::size_t> key_ends_;   // For each level that is spelt, where its keys end.

  std::optional<OptimizerSlot> slot_;  // Set within the state of one weight.
  std::size_t slot_depth_ = 0;         // The level of the path that names the slot.
  std::uint32_t optimizer_count_ = 0;
};

}  // namespace

void check_sizes(Contents& contents) {
  for (const Tensor& tensor : contents.tensors) {
    if (!tensor.is_strided || fits_its_storage(tensor, contents.storages[*tensor.storage])) continue;
    contents.damage = {Cause::corrupt,
                       fmt::format("The tensor {} needs more data than was saved for it", joined(tensor.keys, "/"))};
    return;
  }
}

Contents list_contents(const Document& document) { return Walker(document).walk(); }

}  // namespace ckptdb::pickle
