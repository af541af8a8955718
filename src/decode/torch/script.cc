#include "decode/torch/script.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "decode/pickle/tensor_reader.h"
#include "decode/pickle/values.h"
#include "util/limits.h"
#include "util/memory_gate.h"
#include "util/text.h"
#include "util/utf8.h"

namespace ckptdb::torch {
namespace {

using pickle::Kind;
using pickle::Tensor;
using pickle::Value;

// What a set or a map spends on each of its strings.
constexpr std::size_t kBytesPerName = 96;

std::string_view take_until(std::string_view& text, char end) {
  const std::string_view taken = text.substr(0, text.find(end));
  text.remove_prefix(std::min(text.size(), taken.size() + 1));
  return taken;
}

// Where the code does not name the weights, scalars and indices are known not to be among them.
bool may_be_weight(const Tensor& tensor) {
  const std::string_view dtype = tensor.dtype.value_or("float");
  return (!tensor.shape || !tensor.shape->empty()) && (contains(dtype, "float") || dtype.ends_with("int8"));
}

class ScriptWalker {
 public:
  ScriptWalker(const ScriptClasses& classes, std::size_t slots)
      : classes_(classes), steps_left_(kStepsPerSlot * static_cast<std::int64_t>(slots) + kSpareSteps) {}

  pickle::Contents walk(const pickle::Document& modules, const pickle::Document& constants) && {
    tensors_.emplace(modules, contents_);
    visit(modules.root(), "", Holder::attribute);
    drop_repeats();

    // Freezing turns a module's weights into constants, and removes its `training`. Tracing a function does the first.
    const bool has_weights =
        std::ranges::any_of(contents_.tensors, [](const Tensor& tensor) { return !tensor.is_buffer; });
    const bool is_frozen = !has_weights || !modules.root().state()["training"].exists();
    tensors_.emplace(constants, contents_, kConstantsFolder);
    const Value all = constants.root();
    for (std::size_t i = 0; i < all.size() && spend(1); ++i)
      visit(all.at(i), fmt::format("CONSTANTS.c{}", i), is_frozen ? Holder::packed : Holder::attribute);

    contents_.has_other_values = true;
    pickle::check_sizes(contents_);
    return std::move(contents_);
  }

 private:
  // Values can be shared, so a short pickle can describe a vast tree.
  static constexpr std::int64_t kStepsPerSlot = 8;
  static constexpr std::int64_t kSpareSteps = 4096;
  static constexpr std::int64_t kStepsPerLeaf = 16;

  // Quantised and optimised layers pack their weights into a state that only their own code explains.
  enum class Holder : std::uint8_t { parameter, attribute, container, packed };

  void stop(std::string_view why) {
    if (!contents_.error) contents_.error = Error{Cause::limit, std::string(why)};
  }

  bool spend(std::int64_t steps) {
    steps_left_ -= steps;
    if (steps_left_ < 0) stop("The pickle refers to the same values more often than the limit allows");
    return !contents_.error;
  }

  std::string below(const std::string& key, Value name, std::size_t position) {
    constexpr std::size_t kBytesPerStep = 256;
    const std::string own = name.is_string() ? valid_utf8(name.text()) : std::to_string(position);
    spend(static_cast<std::int64_t>((key.size() + own.size()) / kBytesPerStep));
    return key.empty() ? own : fmt::format("{}.{}", key, own);
  }

  void visit(Value value, const std::string& key, Holder holder) {
    if (value.kind() < Kind::tuple) return;
    if (std::optional<Tensor> tensor = tensors_->read(value)) return add(*tensor, key, holder);
    if (depth_ == limits::kNestingDepth) return stop("The tree is nested too deep");
    ++depth_;
    const Holder inner = holder == Holder::packed ? holder : Holder::container;
    if (value.callable().module().starts_with("__torch__")) {
      visit_object(value, key);
    } else if (value.kind() == Kind::object) {
      // A call such as `restore_type_tag` wraps each list and dict.
      visit(value.arguments().at(0), key, inner);
    } else {
      visit_container(value, key, inner);
    }
    --depth_;
  }

  void visit_container(Value container, const std::string& key, Holder holder) {
    for (std::size_t i = 0; i < container.size() && spend(1); ++i) {
      if (container.at(i).kind() >= Kind::tuple) visit(container.at(i), below(key, container, i), holder);
    }
    for (std::size_t i = 0; i < container.entry_count() && spend(1); ++i) {
      if (container.value(i).kind() >= Kind::tuple) visit(container.value(i), below(key, container.key(i), i), holder);
    }
  }

  void visit_object(Value object, const std::string& key) {
    const Value type = object.callable();
    const Value state = object.state();
    // PyTorch's own C++ classes have no code in the file.
    if (type.module().starts_with("__torch__.torch.classes")) return visit(state, key, Holder::packed);
    const std::string name = fmt::format("{}.{}", type.module(), type.name());
    const auto declared = classes_.by_name.find(name);
    if (declared == classes_.by_name.end()) {
      contents_.error = {Cause::missing, fmt::format("The zip lacks the code of the class {}", printable(name))};
      return;
    }
    if (state.kind() != Kind::dict) return visit(state, key, Holder::packed);
    for (std::size_t i = 0; i < state.entry_count() && spend(1); ++i) {
      if (state.value(i).kind() < Kind::tuple) continue;
      const bool is_parameter = declared->second.contains(state.key(i).text());
      visit(state.value(i), below(key, state.key(i), i), is_parameter ? Holder::parameter : Holder::attribute);
    }
  }

  void add(Tensor tensor, const std::string& key, Holder holder) {
    const std::size_t bytes = contents_.text.bytes() + contents_.tensors.size() * sizeof(Tensor);
    if (bytes > limits::kLeafKeyBytes) stop("The tree has more leaves, or longer names, than the limits allow");
    if (!spend(kStepsPerLeaf)) return;
    MemoryGate::admit(bytes);
    const std::string_view kept = contents_.text.keep(key);
    tensor.keys = contents_.text.keep(std::span(&kept, 1));
    tensor.is_in_module = true;
    tensor.is_buffer = holder != Holder::parameter && (holder != Holder::packed || !may_be_weight(tensor));
    // TorchScript puts no data in its pickles, and an extent would not say which of the two it refers to.
    if (tensor.storage && contents_.storages[*tensor.storage].place != pickle::Storage::Place::outside)
      tensor.is_strided = false;
    contents_.tensors.push_back(tensor);
    is_in_container_.push_back(holder == Holder::container);
  }

  // An RNN repeats its weights in a list.
  void drop_repeats() {
    std::vector<bool> is_listed(contents_.storages.size());
    const std::vector<Tensor> all = std::exchange(contents_.tensors, {});
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (all[i].storage && !is_in_container_[i]) is_listed[*all[i].storage] = true;
    }
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (!is_in_container_[i] || !all[i].storage || !is_listed[*all[i].storage]) contents_.tensors.push_back(all[i]);
    }
  }

  const ScriptClasses& classes_;
  pickle::Contents contents_;
  std::optional<pickle::TensorReader> tensors_;
  std::vector<bool> is_in_container_;  // One for each tensor, until drop_repeats().
  std::int64_t steps_left_;
  std::size_t depth_ = 0;
};

}  // namespace

// A class starts with `class Linear(Module):`, and a module goes on with `  __parameters__ = ["weight", "bias", ]`.
Result<> ScriptClasses::add_file(std::string_view path, std::string_view code) {
  constexpr std::string_view kClass = "class ";
  constexpr std::string_view kParameters = "  __parameters__ = [";
  std::string module(path.substr(0, path.rfind('.')));
  std::ranges::replace(module, '/', '.');
  Parameters* parameters = nullptr;
  while (!code.empty() && bytes <= kMostDeclaredBytes) {
    std::string_view line = take_until(code, '\n');
    if (line.starts_with(kClass)) {
      line.remove_prefix(kClass.size());
      const std::string name = fmt::format("{}.{}", module, line.substr(0, line.find_first_of("(:")));
      bytes += name.size() + kBytesPerName;
      parameters = &by_name[name];
    } else if (parameters != nullptr && line.starts_with(kParameters)) {
      for (take_until(line, '"'); !line.empty() && bytes <= kMostDeclaredBytes; take_until(line, '"'))
        bytes += parameters->emplace(take_until(line, '"')).first->size() + kBytesPerName;
    }
  }
  if (bytes > kMostDeclaredBytes) return fail(Cause::limit, "The code's declarations are over the limit of 32 MiB");
  return {};
}

pickle::Contents list_script(const pickle::Document& modules, const pickle::Document& constants,
                             const ScriptClasses& classes) {
  return ScriptWalker(classes, modules.slots.size() + constants.slots.size()).walk(modules, constants);
}

}  // namespace ckptdb::torch
