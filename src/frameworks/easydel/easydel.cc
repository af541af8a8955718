#include "frameworks/easydel/easydel.h"

#include <array>

#include "formats/json_file.h"
#include "util/limits.h"
#include "util/text.h"

namespace ckptdb::frameworks {
namespace {

constexpr std::string_view kArguments = "easydel-training-arguments.json";

Amount step_of(const storage::Directory& directory) { return number_after(directory.name(), "run-"); }

class EasyDel final : public Framework {
 public:
  // The run's own directory may have the arguments too.
  [[nodiscard]] Mark mark_of(const storage::Directory& directory) const override {
    return directory.has(kArguments) && step_of(directory) ? Mark::whole : Mark::none;
  }

  [[nodiscard]] std::span<const std::string_view> marker_files() const override {
    static constexpr std::array kMarkers = {kArguments};
    return kMarkers;
  }

  void read_commit(Save& save) const override {
    storage::Directory* top = save.files().top;
    if (top == nullptr || mark_of(*top) == Mark::none) return;
    save.name_framework("easydel");
    save.record().step = step_of(*top);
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
