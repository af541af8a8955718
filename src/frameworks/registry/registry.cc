#include "frameworks/registry/registry.h"

#include <array>

#include "frameworks/flax/flax.h"
#include "frameworks/orbax/orbax.h"

namespace ckptdb::frameworks {

std::span<const Framework* const> all() {
  static const std::array frameworks = {
      &orbax(),
      &flax(),
  };
  return frameworks;
}

}  // namespace ckptdb::frameworks
