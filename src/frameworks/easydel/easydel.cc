#include "frameworks/easydel/easydel.h"

#include <array>

#include "formats/json_file.h"
#include "util/limits.h"
#include "util/text.h"

namespace ckptdb::frameworks {
namespace {

constexpr std::string_view kArguments = "easydel-training-arguments.json";

class EasyDel final : public Framework {
 public:
  // The run's own directory may have the arguments too, but it has no items.
  [[nodiscard]] std::string_view own_format() const override { return "orbax"; }

  [[nodiscard]] Mark mark_of(const storage::Directory& directory) const override {
    const bool is_save = directory.has(kArguments) &&
                         (number_after(directory.name(), "run-") || directory.subdirectory("model") != nullptr);
    return is_save ? Mark::whole : Mark::none;
  }

  [[nodiscard]] std::span<const std::string_view> marker_files() const override {
    static constexpr std::array kMarkers = {kArguments};
    return kMarkers;
  }

  void read_commit(Save& save) const override {
    storage::Directory* top = save.files().top;
    if (top == nullptr || mark_of(*top) == Mark::none) return;
    save.name_framework("easydel");
    const Amount step = number_after(top->name(), "run-");
    if (!step) return;
    save.record().step = step;
    save.record().series = "run";
    if (!top->has("metadata.json")) {
      save.confirm_step();
      return save.mark_unfinished(top->location(), "The save has not finished: it has no metadata.json.");
    }
    const Result<json::Document> metadata = formats::read_json(top->find("metadata.json"), limits::kSideJsonBytes);
    if (!metadata) return save.add_unread(metadata.error());
    if (const Amount recorded = metadata->root()["step"].integer()) save.confirm_step(recorded);
  }
};

}  // namespace

const Framework& easydel() {
  static const EasyDel framework;
  return framework;
}

}  // namespace ckptdb::frameworks
