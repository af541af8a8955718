#include "checkpoint/version.h"

#include <fmt/format.h>

#include "formats/registry/registry.h"

namespace ckptdb::checkpoint {

std::string reader_versions() {
  std::string text = std::to_string(kLayoutVersion);
  for (const auto& format : formats::make_formats()) text += fmt::format(".{}", format->version());
  return text;
}

}  // namespace ckptdb::checkpoint
