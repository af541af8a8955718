#include "formats/torch/names.h"

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "formats/other_files.h"
#include "formats/weight_names.h"
#include "util/text.h"

namespace ckptdb::torch {
namespace {

struct Extension {
  std::string_view text;
  bool is_pytorchs;  // Little else is saved under it.
};

constexpr auto kExtensions = std::to_array<Extension>({
    {".pt", true},
    {".pth", true},
    {".ckpt", true},
    {".pth.tar", true},
    {".pt.tar", true},
    {".th", false},
    {".torch", false},
    {".bin", false},
    {".pkl", false},
    {".tar", false},
});

const Extension* extension_of(std::string_view name) {
  if (!contains(name, ".")) return nullptr;
  const std::string lower = lowercase(name.substr(name.size() - std::min<std::size_t>(name.size(), 8)));
  for (const Extension& extension : kExtensions) {
    if (lower.ends_with(extension.text)) return &extension;
  }
  return nullptr;
}

}  // namespace

std::string_view stem_of(std::string_view name) {
  const Extension* extension = extension_of(name);
  return name.substr(0, name.size() - (extension != nullptr ? extension->text.size() : 0));
}

bool is_standard_name(std::string_view name) {
  if (name.ends_with(".bin")) {
    return name.starts_with("pytorch_model") || name.starts_with("diffusion_pytorch_model") ||
           is_one_of(name, {"adapter_model.bin", "optimizer.bin"});
  }
  return is_one_of(name, {"optimizer.pt", "model_optim_rng.pt", "distrib_optim.pt"}) ||
         name.ends_with("model_states.pt") || name.ends_with("_optim_states.pt") ||
         (name.starts_with("rng_state") && name.ends_with(".pth")) ||
         (name.starts_with("random_states_") && name.ends_with(".pkl"));
}

bool is_needed_side_file(std::string_view name) {
  return is_one_of(name, {"scheduler.pt", "scheduler.bin", "scaler.pt"});
}

formats::Likelihood likelihood_of(std::string_view name) {
  using formats::Likelihood;
  const Extension* extension = extension_of(name);
  if (extension == nullptr || name == "training_args.bin") return Likelihood::none;
  const bool is_likely = is_standard_name(name) || is_needed_side_file(name) ||
                         (extension->is_pytorchs && formats::is_named_for_weights(name));
  return is_likely ? Likelihood::likely : Likelihood::possible;
}

formats::Likelihood likelihood_of_unusual(std::string_view name) {
  if (extension_of(name) != nullptr || formats::is_for_other_things(name)) return formats::Likelihood::none;
  // The extension may have a suffix, as in `net.pth.bak`.
  const std::vector<std::string_view> parts = split(name, '.');
  const bool has_extension = std::any_of(parts.begin() + 1, parts.end(), [](std::string_view part) {
    return is_one_of(part, {"pt", "pth", "pyth", "pytorch", "t7", "mdl", "chkpt", "chk", "cpt", "pickle"});
  });
  return has_extension || formats::names_weights(name) ? formats::Likelihood::possible : formats::Likelihood::none;
}

}  // namespace ckptdb::torch
