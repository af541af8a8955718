#include "frameworks/levanter/levanter.h"

#include <vector>

#include "formats/json_file.h"
#include "frameworks/listed_arrays.h"
#include "util/limits.h"
#include "util/text.h"

namespace ckptdb::frameworks {
namespace {

constexpr std::string_view kMetadata = "metadata.json";
constexpr std::string_view kManifest = "manifest.json";

bool is_named_like_step(const storage::Directory& directory) {
  return number_after(directory.name(), "step-").has_value();
}

bool is_levanters(Save& save) { return save.record().framework == "levanter"; }

void read_metadata(storage::Directory& top, Save& save) {
  const Result<json::Document> document = formats::read_json(top.find(kMetadata), limits::kSideJsonBytes);
  if (!document) {
    if (is_named_like_step(top)) save.add_unread(document.error());
    return;
  }
  const auto [step, timestamp] = document->root().pick("step", "timestamp");
  if (!step.integer() || !timestamp.exists()) return;
  save.name_framework("levanter");
  save.confirm_step(step.integer());
}

class Levanter final : public Framework {
 public:
  [[nodiscard]] bool expects_bare_tree(const storage::Directory& directory) const override {
    return directory.has(kMetadata) && (is_named_like_step(directory) || directory.subdirectory("model") != nullptr);
  }

  void read_commit(Save& save) const override {
    storage::Directory* top = save.files().top;
    if (!save.files().top_is_bare_tree) return;
    if (top->has(kMetadata)) return read_metadata(*top, save);
    // An Orbax save that lost its list of leaves still has its own commit record.
    const bool has_our_tree = top->has("model") || top->has("opt_state") || top->has("manifest.ocdbt");
    if (is_named_like_step(*top) && has_our_tree && !top->has("_CHECKPOINT_METADATA")) {
      save.name_framework("levanter");
      save.mark_unfinished(top->location(), "The save has not finished: it has no metadata.json.");
    }
  }

  void read_side_files(Save& save) const override {
    if (!is_levanters(save) || !save.files().top->has(kManifest)) return;
    const Result<storage::File> file = save.files().top->find(kManifest);
    const Result<json::Document> manifest = formats::read_json(file, limits::kTreeJsonBytes);
    if (!manifest) return save.health().add_optional(manifest.error());
    std::vector<std::string_view> paths;
    for (const json::Value array : manifest->root()["arrays"].elements()) {
      if (const auto path = array["path"].string()) paths.push_back(*path);
    }
    require_listed_arrays(paths, file->location(), save.files().location, save);
  }
};

}  // namespace

const Framework& levanter() {
  static const Levanter framework;
  return framework;
}

}  // namespace ckptdb::frameworks
