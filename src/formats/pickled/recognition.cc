#include "formats/pickled/recognition.h"

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "decode/pickle/contents.h"
#include "formats/format.h"
#include "formats/weight_names.h"
#include "util/text.h"

namespace ckptdb::pickled {
namespace {

bool is_weight(const pickle::Tensor& tensor) {
  if (tensor.is_in_module || tensor.slot) return true;
  if (tensor.keys.empty() || tensor.is_scalar) return false;
  // The last key counts with its parent, so that Haiku's `linear/w` is a weight and a sample's own `w` is not.
  const auto last_two = tensor.keys.last(std::min<std::size_t>(2, tensor.keys.size()));
  // An index says nothing, and a simulation has `params` too.
  const bool is_parent_mute = all_digits(last_two.front()) || last_two.front() == "params";
  return formats::is_weight_key(is_parent_mute ? std::string(last_two.back()) : joined(last_two, "/"));
}

bool may_be_weight(const pickle::Tensor& tensor) {
  return !tensor.keys.empty() && !tensor.is_scalar && std::ranges::none_of(tensor.keys, formats::names_data);
}

bool shows_weights(std::span<const pickle::Tensor> tensors, bool is_named_for_weights) {
  // A long list of samples is not looked at to its end.
  constexpr std::size_t kMostLookedAt = 256;
  tensors = tensors.first(std::min(tensors.size(), kMostLookedAt));
  return (is_named_for_weights && std::ranges::any_of(tensors, may_be_weight)) ||
         std::ranges::any_of(tensors, is_weight);
}

std::string without_digits(std::string name) {
  std::erase_if(name, is_digit);
  return name;
}

}  // namespace

Result<bool> holds_weights(const Preview& preview, bool is_named_for_weights) {
  // The first look settles nearly every file. The second gets past a long config or a few large arrays.
  constexpr pickle::Bounds kGlance{.opcodes = 192, .fetches = 1};
  constexpr pickle::Bounds kLongLook{.opcodes = 200'000, .fetches = 16};
  for (const pickle::Bounds& bounds : {kGlance, kLongLook}) {
    const std::optional<pickle::Pickle> start = CKPTDB_TRY(preview(bounds));
    if (!start) return false;
    const pickle::Contents contents = pickle::list_contents(start->document);
    if (shows_weights(contents.tensors, is_named_for_weights)) return true;
    if (!start->error) return false;
    if (start->error->cause != Cause::limit) return fail(*start->error);
    if (bounds.opcodes == kLongLook.opcodes && contents.tensors.empty()) return fail(*start->error);
  }
  return false;
}

bool is_bare_name_for_weights(std::string_view name) {
  // Orbax has a file named `checkpoint` and several that start with `_`, and these are not worth an open.
  return !contains(name, ".") && !name.starts_with('_') && name != "checkpoint" && formats::names_weights(name);
}

void claim_series(formats::Claimer& claimer) {
  using formats::Likelihood;
  constexpr std::int64_t kShortestSoundFile = 144;
  std::set<std::string> series;
  std::vector<const storage::Entry*> stubs;
  for (const storage::Entry& file : claimer.directory().files()) {
    const Likelihood likelihood = claimer.format().likelihood(file.name);
    if (likelihood == Likelihood::none || !claimer.is_free(file)) continue;
    if (claimer.sniff(file, likelihood)) {
      claimer.claim(file.name);
      series.insert(without_digits(file.name));
    } else if (file.size < kShortestSoundFile && likelihood == Likelihood::possible) {
      stubs.push_back(&file);
    }
  }
  for (const storage::Entry* stub : stubs) {
    if (series.contains(without_digits(stub->name))) claimer.claim(stub->name);
  }
}

}  // namespace ckptdb::pickled
