#include "frameworks/flax/flax.h"

namespace ckptdb::frameworks {
namespace {

class Flax final : public Framework {
 public:
  void read_commit(Save& save) const override {
    if (save.files().top == nullptr && save.files().location.ends_with("_tmp")) {
      save.mark_unfinished(save.files().location, "The save has not finished: it has a temporary name.");
    }
  }

  void read_side_files(Save& save) const override {
    const std::vector<model::Item>& items = save.record().items;
    if (save.files().top == nullptr && items.size() == 1 && items[0].format == "msgpack") save.name_framework("flax");
  }
};

}  // namespace

const Framework& flax() {
  static const Flax framework;
  return framework;
}

}  // namespace ckptdb::frameworks
