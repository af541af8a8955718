#include "frameworks/axlearn/axlearn.h"

#include <vector>

#include "formats/json_file.h"
#include "frameworks/listed_arrays.h"
#include "util/limits.h"
#include "util/location.h"
#include "util/text.h"

namespace ckptdb::frameworks {
namespace {

constexpr std::string_view kArrays = "gda";
constexpr std::string_view kIndex = "index";

// The index is a list of pairs. A tensor's pair has its path, and an object with its dtype and shape.
void read_index(const Result<storage::File>& file, Save& save) {
  const Result<json::Document> index = formats::read_json(file, limits::kTreeJsonBytes);
  if (!index) return save.add_unread(index.error());
  std::vector<std::string_view> paths;
  for (const json::Value pair : index->root().elements()) {
    std::vector<json::Value> parts;
    for (const json::Value part : pair.elements()) parts.push_back(part);
    if (parts.size() != 2 || !parts[0].string()) continue;
    if (parts[0].string() == "step" && parts[1].integer()) save.confirm_step(parts[1].integer());
    if (parts[1]["shape"].exists()) paths.push_back(*parts[0].string());
  }
  require_listed_arrays(paths, file->location(), child_of(save.files().location, kArrays), save);
}

class AxLearn final : public Framework {
 public:
  [[nodiscard]] bool is_item_name(std::string_view name) const override { return name == kArrays; }

  [[nodiscard]] std::string_view own_format() const override { return "orbax"; }

  [[nodiscard]] Mark mark_of(const storage::Directory& directory) const override {
    if (directory.subdirectory(kArrays) == nullptr) return Mark::none;
    return directory.has(kIndex) || number_after(directory.name(), "step_") ? Mark::save : Mark::none;
  }

  void read_commit(Save& save) const override {
    const storage::Directory* top = save.files().top;
    if (top == nullptr || mark_of(*top) == Mark::none) return;
    save.name_framework("axlearn");
    if (!top->has(kIndex)) save.mark_unfinished(top->location(), "The save has not finished: it has no index file.");
  }

  void read_side_files(Save& save) const override {
    if (save.record().framework == "axlearn" && save.files().top->has(kIndex)) {
      read_index(save.files().top->find(kIndex), save);
    }
  }
};

}  // namespace

const Framework& axlearn() {
  static const AxLearn framework;
  return framework;
}

}  // namespace ckptdb::frameworks
