#include "model/experiment.h"

#include <algorithm>

#include "util/location.h"
#include "util/text.h"
#include "util/words.h"

namespace ckptdb::model {

bool is_checkpoints_directory(std::string_view name) {
  return is_one_of(name, {"checkpoints", "checkpoint", "ckpt", "ckpts"});
}

std::string_view experiment_of(std::string_view run, std::string_view root) {
  const bool is_below_root = run.size() > root.size();
  return is_below_root && is_checkpoints_directory(name_of(run)) ? parent_of(run) : run;
}

bool names_a_config(std::string_view name) {
  if (name.ends_with("custom_metadata")) return true;
  const std::vector<std::string> words = words_of(name);
  if (has_word(words, {"tokenizer", "schema"})) return false;
  return has_word(words,
                  {"config", "configs",     "configuration",   "cfg",    "conf",       "args",  "arguments", "hparams",
                   "hps",    "hyperparams", "hyperparameters", "params", "parameters", "flags", "settings",  "options",
                   "opts",   "opt",         "variant",         "recipe", "experiment"});
}

bool SampledSteps::cover(const std::vector<std::int64_t>& steps) const {
  return std::ranges::all_of(
      steps, [&](std::int64_t step) { return step >= all_from || std::ranges::binary_search(listed, step); });
}

std::string_view to_string(Subject subject) { return subject == Subject::configs ? "configs" : "logs"; }

std::size_t Reading::memory_bytes() const {
  std::size_t bytes = sizeof(Reading);
  for (const Document& config : configs) bytes += config.json.size();
  for (const Curve& curve : curves) bytes += sizeof(Curve) + curve.points.size() * sizeof(Point);
  return bytes;
}

}  // namespace ckptdb::model
