#include "checkpoint/names.h"

#include <algorithm>

#include "checkpoint/step_names.h"
#include "frameworks/registry/registry.h"
#include "normalise/vocabulary.h"
#include "util/location.h"
#include "util/text.h"

namespace ckptdb::checkpoint {

std::string_view without_temporary_suffix(std::string_view name) {
  for (const frameworks::Framework* framework : frameworks::all()) name = framework->without_temporary_suffix(name);
  return name;
}

StepName parse_step(std::string_view name) {
  name = without_temporary_suffix(name);
  for (const frameworks::Framework* framework : frameworks::all()) {
    if (const std::optional<StepName> own = framework->parse_step(name)) return *own;
  }
  return common_step(name);
}

bool is_vouched_for(std::string_view location, const model::RootOptions& options) {
  return std::ranges::any_of(options.steps, [&](const std::string& glob) {
    // A glob is matched against as many names as it has, so that it means the same under any root.
    std::string path(without_temporary_suffix(name_of(location)));
    std::string_view above = parent_of(location);
    for (auto left = std::ranges::count(glob, '/'); left > 0; --left, above = parent_of(above)) {
      path = child_of(is_top(above) ? "/" : name_of(above), path);
    }
    return glob_matches(glob, path);
  });
}

StepName step_at(std::string_view location, const model::RootOptions& options) {
  StepName name = parse_step(name_of(location));
  if (!is_vouched_for(location, options)) return name;
  if (!name.step) return last_number_as_step(without_temporary_suffix(name_of(location)));
  name.is_certain = true;
  return name;
}

bool has_step(const storage::Directory& directory, std::string_view name) {
  return step_at(child_of(directory.location(), name), directory.context().options).step.has_value();
}

bool names_weights_or_their_state(std::string_view name) {
  const std::optional<normalise::Wrapper> wrapper = normalise::as_wrapper(name);
  return normalise::is_model(name) || (wrapper && wrapper->role != model::Role::rng);
}

bool is_usual_item_name(std::string_view name) {
  name = without_temporary_suffix(name);
  return normalise::as_wrapper(name) || normalise::is_container(name) ||
         std::ranges::any_of(frameworks::all(), [&](const auto* framework) { return framework->is_item_name(name); });
}

}  // namespace ckptdb::checkpoint
