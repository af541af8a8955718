#include "checkpoint/formats.h"

#include "formats/flax/flax.h"
#include "formats/orbax/orbax.h"

namespace ckptdb::checkpoint {

Formats::Formats(const model::RootOptions& options) {
  std::vector<model::RoleRule> rules;
  rules.reserve(options.roles.size());
  for (const std::string& text : options.roles) rules.push_back(model::parse_role_rule(text));
  formats_.push_back(flax::make_format(rules));
  formats_.push_back(orbax::make_format(rules));
}

}  // namespace ckptdb::checkpoint
