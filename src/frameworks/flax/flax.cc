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
};

}  // namespace

const Framework& flax() {
  static const Flax framework;
  return framework;
}

}  // namespace ckptdb::frameworks
