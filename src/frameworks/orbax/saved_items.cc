#include "frameworks/orbax/saved_items.h"

#include <fmt/format.h>

#include <algorithm>

#include "model/problem_codes.h"
#include "normalise/vocabulary.h"
#include "util/location.h"
#include "util/text.h"

namespace ckptdb::frameworks {
namespace {

constexpr std::size_t kMostReported = 10;

bool is_pytree_handler(json::Value handler) {
  const std::string_view path = handler.string().value_or("");
  const std::string_view name = path.substr(path.rfind('.') + 1);
  return contains(name, "PyTree") || name == "StandardCheckpointHandler";
}

// `params`, `model` or `actor_params`, but not `target_params`.
bool names_weights(std::string_view name) {
  const std::optional<normalise::Wrapper> wrapper = normalise::as_wrapper(name);
  return normalise::is_model(name) ||
         (wrapper && wrapper->role == model::Role::param && !normalise::role_of_copy_word(wrapper->owner));
}

bool names_whole_state(std::string_view name) {
  return normalise::is_container(name) || is_one_of(name, {"default", "items", "pytree"});
}

bool may_have_weights(const model::Item& item) {
  return !item.tree || item.tree->totals[model::index_of(model::Role::param)].tensor_count > 0;
}

bool held_the_weights(const RemovedItem& removed, const std::vector<model::Item>& items) {
  const std::string_view name = name_of(removed.location);
  if (names_weights(name)) return true;
  if (!removed.was_pytree || normalise::as_wrapper(name) || normalise::is_training_data(name)) return false;
  // People delete `train_state` and keep `params`, which is then all that they want.
  return std::ranges::none_of(items, [&](const model::Item& item) {
    return may_have_weights(item) &&
           (!names_whole_state(name) || names_weights(item.name) || names_whole_state(item.name));
  });
}

}  // namespace

bool lists_pytree(json::Value handlers) {
  for (const json::Member& item : handlers.members()) {
    if (is_pytree_handler(item.value)) return true;
  }
  return is_pytree_handler(handlers);
}

void note_removed_items(json::Value handlers, const storage::Directory& directory, Save& save) {
  for (const json::Member& item : handlers.members()) {
    storage::Directory* below = directory.subdirectory(item.name);
    const bool was_pytree = is_pytree_handler(item.value);
    const bool was_emptied = was_pytree && below != nullptr && below->was_listed_empty();
    if (directory.has(item.name) && !was_emptied) continue;
    std::string location = child_of(directory.location(), item.name);
    if (std::ranges::count(save.files().nested, location) > 0) continue;
    if (save.removed_items().size() == kMostReported) return;
    save.removed_items().push_back({std::move(location), was_pytree});
  }
}

void report_removed_items(Save& save) {
  // A copy of the metadata alone has no item left, or none with its arrays.
  const bool has_other_items = !save.record().items.empty() && save.health().status != model::Status::metadata_only;
  for (const RemovedItem& removed : save.removed_items()) {
    const std::string_view name = name_of(removed.location);
    if (has_other_items && held_the_weights(removed, save.record().items)) {
      save.health().add(
          {Cause::missing, fmt::format("The item '{}' held the weights, and is gone", name), removed.location});
    } else {
      save.health().add(
          model::Code::item_removed, removed.location,
          fmt::format("The item '{}' was saved here and is gone. The others can still be restored.", name));
    }
  }
}

}  // namespace ckptdb::frameworks
