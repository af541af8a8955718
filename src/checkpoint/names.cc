#include "checkpoint/names.h"

#include "normalise/vocabulary.h"
#include "util/text.h"

namespace ckptdb::checkpoint {

std::string_view without_temporary_suffix(std::string_view name) {
  name = name.substr(0, name.find(".orbax-checkpoint-tmp"));
  if (name.ends_with(".partial_save")) name = name.substr(0, name.rfind('.'));
  const std::size_t pending = name.find(".pending_");
  const std::string_view stamp = pending != std::string_view::npos ? name.substr(pending + 9) : "";
  return !stamp.empty() && is_digit(stamp[0]) && contains(stamp, "_") ? name.substr(0, pending) : name;
}

StepName parse_step(std::string_view name) {
  name = without_temporary_suffix(name);
  // What a replacement set aside is named after the time, which is no step.
  if (contains(name, "._recovery_")) return {std::nullopt, name};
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
         is_one_of(name, {"default", "items", "pytree"});
}

}  // namespace ckptdb::checkpoint
