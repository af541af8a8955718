#include "frameworks/accelerate/accelerate.h"

#include "frameworks/ranks.h"
#include "storage/name_ranges.h"
#include "util/location.h"

namespace ckptdb::frameworks {
namespace {

constexpr std::string_view kFsdpModel = "pytorch_model_fsdp";

bool is_random_states(std::string_view name) { return name.starts_with("random_states_") && name.ends_with(".pkl"); }

// These names count models or optimizers.
bool is_numbered_part(std::string_view name) {
  constexpr std::string_view kOptimizer = "optimizer_";
  const bool is_optimizer = name.size() == kOptimizer.size() + 1 && number_after(name, kOptimizer);
  return is_optimizer || name.starts_with(kFsdpModel);
}

class Accelerate final : public Framework {
 public:
  [[nodiscard]] std::optional<StepName> parse_step(std::string_view name) const override {
    return is_numbered_part(name) ? std::optional(StepName{std::nullopt, std::string(name)}) : std::nullopt;
  }

  [[nodiscard]] Mark mark_of(const storage::Directory& directory) const override {
    const bool is_save = !storage::subdirectories_starting_with(directory, kFsdpModel).empty();
    return is_save && !holds_steps(directory) ? Mark::save : Mark::none;
  }

  void hint_item(const Save& save, std::string_view location, model::ItemHints& hints) const override {
    const std::string_view name = name_of(location);
    if (is_random_states(name)) hints.role = model::Role::rng;
    if (!name.starts_with(kFsdpModel)) return;
    // A rank's own file holds flat slices.
    if (const Amount rank = rank_after(name, "_rank")) {
      hints.share = rank == 0 ? model::ItemHints::Share::first_slice : model::ItemHints::Share::slice;
    }
    const storage::Directory* directory = save.directory_of(location);
    const bool is_first_model = is_one_of(name.substr(kFsdpModel.size()), {".bin", "_0"});
    if (is_first_model && directory != nullptr && has_exported_model(*directory)) {
      hints.rules.push_back({"*", model::Role::copy});
    }
  }

  void read_side_files(Save& save) const override {
    const storage::Directory* top = save.files().top;
    if (top != nullptr && mark_of(*top) != Mark::none) save.name_framework("accelerate");
  }
};

}  // namespace

const Framework& accelerate() {
  static const Accelerate framework;
  return framework;
}

}  // namespace ckptdb::frameworks
