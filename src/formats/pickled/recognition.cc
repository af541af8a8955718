#include "formats/pickled/recognition.h"

#include <algorithm>
#include <string>
#include <vector>

#include "decode/pickle/contents.h"
#include "decode/pickle/imports.h"
#include "formats/file_names.h"
#include "util/text.h"

namespace ckptdb::pickled {
namespace {

using Tensors = std::span<const pickle::Tensor>;

// The tensors' keys without list indices, which say nothing. Scalars and tensors with no key are left out.
std::vector<std::string> telling_keys(Tensors tensors) {
  std::vector<std::string> keys;
  for (const pickle::Tensor& tensor : tensors) {
    if (tensor.keys.empty() || tensor.is_scalar) continue;
    std::string key;
    for (const std::string_view level : tensor.keys) {
      if (!all_digits(level)) key.append(key.empty() ? "" : "/").append(level);
    }
    if (keys.empty() || keys.back() != key) keys.push_back(std::move(key));
  }
  return keys;
}

bool holds_columns(Tensors tensors) {
  std::vector<model::Shape> shapes;
  for (const pickle::Tensor& tensor : tensors) {
    if (!tensor.shape) return false;
    shapes.push_back(*tensor.shape);
  }
  return formats::are_columns(shapes);
}

// How much of a pickle a preview has shown.
enum class Seen : std::uint8_t { start, much, all };

bool shows_weights(const pickle::Contents& contents, std::string_view file_name, Seen seen) {
  const auto is_of_model = [](const pickle::Tensor& tensor) {
    return tensor.is_in_module || tensor.is_in_state_dict || tensor.slot ||
           (tensor.is_parameter && !tensor.keys.empty());
  };
  if (std::ranges::any_of(contents.tensors, is_of_model)) return true;
  const std::vector<std::string> keys = telling_keys(contents.tensors);
  // The first few keys are too small a sample for a majority vote, so they must prove a model. So must arrays that may
  // yet turn out to lie inside a table or an estimator.
  if ((seen == Seen::start && !formats::is_named_for_weights(file_name)) ||
      (seen != Seen::all && contents.has_closed_objects)) {
    return std::ranges::any_of(keys, formats::proves_model);
  }
  return formats::keys_show_model(file_name, std::vector<std::string_view>(keys.begin(), keys.end()),
                                  [&] { return holds_columns(contents.tensors); });
}

// Someone will load such a file for its name, so it must be indexed for its warning to be seen.
bool has_code_for_weights(const pickle::Pickle& start, const pickle::Contents& contents, std::string_view file_name) {
  const bool may_hold_more = start.error && start.error->cause == Cause::limit;
  if (may_hold_more || contents.has_closed_objects || !formats::is_named_for_weights(file_name)) return false;
  pickle::FileImports imports;
  imports.add(start);
  return !imports.runners.empty();
}

using IsWanted = std::function<bool(const pickle::Pickle&, const pickle::Contents&, Seen)>;

// The first look settles nearly every file. The second gets past a long config or a few large arrays.
Result<bool> look_for(const Preview& preview, const IsWanted& is_wanted) {
  constexpr pickle::Bounds kGlance{.opcodes = 192, .fetches = 1};
  constexpr pickle::Bounds kLongLook{.opcodes = 200'000, .fetches = 16};
  for (const Seen seen : {Seen::start, Seen::much}) {
    const std::optional<pickle::Pickle> start = CKPTDB_TRY(preview(seen == Seen::start ? kGlance : kLongLook));
    if (!start) return false;
    const pickle::Contents contents = pickle::list_contents(start->document);
    if (is_wanted(*start, contents, start->error ? seen : Seen::all)) return true;
    if (!start->error) return false;
    if (start->error->cause != Cause::limit) return fail(*start->error);
    // A vocabulary may come before the weights.
    if (seen == Seen::much && telling_keys(contents.tensors).empty()) return fail(*start->error);
  }
  return false;
}

}  // namespace

Result<bool> holds_weights(const Preview& preview, std::string_view file_name) {
  return look_for(preview, [&](const pickle::Pickle& start, const pickle::Contents& contents, Seen seen) {
    return shows_weights(contents, file_name, seen) || has_code_for_weights(start, contents, file_name);
  });
}

Result<bool> holds_tensors(const Preview& preview) {
  return look_for(preview, [](const pickle::Pickle& /*start*/, const pickle::Contents& contents, Seen /*seen*/) {
    return !contents.tensors.empty();
  });
}

}  // namespace ckptdb::pickled
