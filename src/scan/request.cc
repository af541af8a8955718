#include "scan/request.h"

#include "normalise/labels.h"
#include "storage/open/open.h"

namespace ckptdb::scan {

model::RootOptions OptionChanges::applied_to(model::RootOptions options) const {
  const auto replace = [](auto& option, const auto& change) { option = change.value_or(option); };
  replace(options.excludes, excludes);
  replace(options.labels, labels);
  replace(options.roles, roles);
  replace(options.one_file_system, one_file_system);
  replace(options.follow_symlinks, follow_symlinks);
  replace(options.no_documents, no_documents);
  replace(options.anonymous, anonymous);
  // An empty value is how a list is cleared.
  for (auto* list : {&options.excludes, &options.labels, &options.roles}) std::erase(*list, "");
  for (const std::string& label : options.labels) normalise::check_label_pattern(label);
  for (const std::string& role : options.roles) model::parse_role_rule(role);
  return options;
}

std::unique_ptr<storage::Source> Environment::open(const std::string& location, const model::RootOptions& options,
                                                   unsigned jobs) const {
  const storage::SourceOptions for_source{options.follow_symlinks, options.anonymous, jobs};
  return open_storage ? open_storage(location, for_source) : storage::open(location, for_source);
}

}  // namespace ckptdb::scan
