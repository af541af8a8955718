#include "scan/request.h"

#include "formats/builtin/registry.h"
#include "model/experiments/names.h"
#include "normalise/labels.h"
#include "storage/open/open.h"

namespace ckptdb::scan {

void check_options(const OptionChanges& changes) {
  const model::RootOptions options = model::with_changes({}, changes);
  for (const std::string& label : options.labels) normalise::check_label_pattern(label);
  for (const std::string& role : options.roles) model::parse_role_rule(role);
  for (const std::string& link : options.links) model::LinkRule::parse(link);
  model::most_unpacked_bytes(options);
  formats::check_format_names(options.formats);
}

std::unique_ptr<storage::Source> Environment::open(const std::string& location, const model::RootOptions& options,
                                                   unsigned jobs) const {
  const storage::SourceOptions for_source{
      .follow_symlinks = options.follow_symlinks, .anonymous = options.anonymous, .jobs = jobs};
  return open_storage ? open_storage(location, for_source) : storage::open(location, for_source);
}

}  // namespace ckptdb::scan
