#include "checkpoint/names.h"

#include <algorithm>

#include "frameworks/registry/registry.h"
#include "normalise/vocabulary.h"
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
  const std::size_t separator = name.find_last_not_of("0123456789");
  const bool is_number = separator == std::string_view::npos;
  const std::string_view series = is_number ? "" : name.substr(0, separator);
  const bool is_separated = is_number || name[separator] == '_' ||
                            (name[separator] == '-' && is_one_of(series, {"checkpoint", "ckpt", "step", "epoch"}));
  const Amount step = is_separated ? parse_digits(name.substr(separator + 1)) : std::nullopt;
  return {step, step ? series : name};
}

bool is_usual_item_name(std::string_view name) {
  name = without_temporary_suffix(name);
  return normalise::as_wrapper(name) || normalise::is_container(name) ||
         std::ranges::any_of(frameworks::all(), [&](const auto* framework) { return framework->is_item_name(name); });
}

}  // namespace ckptdb::checkpoint
