#include "formats/registry/registry.h"

#include "formats/flax/flax.h"
#include "formats/orbax/orbax.h"

namespace ckptdb::formats {

std::vector<std::unique_ptr<Format>> make_formats(const model::RootOptions& options) {
  std::vector<model::RoleRule> rules;
  rules.reserve(options.roles.size());
  for (const std::string& text : options.roles) rules.push_back(model::parse_role_rule(text));

  std::vector<std::unique_ptr<Format>> formats;
  formats.push_back(flax::make_format(rules));
  formats.push_back(orbax::make_format(rules));
  return formats;
}

}  // namespace ckptdb::formats
