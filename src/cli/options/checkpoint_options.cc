#include "cli/options/checkpoint_options.h"

#include <fmt/core.h>

#include "db/schema.h"
#include "util/text.h"
#include "util/utf8.h"

namespace ckptdb::cli {

std::vector<Option> with_reading_options(std::vector<Option> own) {
  own.insert(own.end(), {{"follow-symlinks", "", "Follow symlinks that lead out of the checkpoint", 0, false,
                          "no-follow-symlinks"},
                         {"anonymous", "", "Read a public bucket with no credentials", 0, false, "no-anonymous"},
                         kFormatOption});
  return own;
}

std::shared_ptr<db::Connection> index_if_any(const Arguments& arguments) {
  try {
    const std::string file = arguments.index_file();
    return db::version_of(file) == 0 ? nullptr : db::open_for_reading(file);
  } catch (const Fatal& error) {
    output::note("Going on without the index: " + printable(error.what()));
    return nullptr;
  }
}

analysis::ReadChoices read_choices(const Arguments& arguments) {
  analysis::ReadChoices choices{{}, arguments.setting("follow-symlinks"), arguments.setting("anonymous")};
  for (const std::string& text : arguments.list("role").value_or(std::vector<std::string>())) {
    if (!text.empty() && !contains(text, "=")) continue;
    if (!choices.role_rules) choices.role_rules.emplace();
    if (text.empty()) continue;
    std::ignore = model::parse_role_rule(text);
    choices.role_rules->push_back(text);
  }
  return choices;
}

std::vector<model::Role> roles_wanted(const Arguments& arguments) {
  std::vector<model::Role> roles;
  for (const std::string& text : arguments.list("role").value_or(std::vector<std::string>())) {
    if (text.empty() || contains(text, "=")) continue;
    const std::optional<model::Role> role = model::parse_role(text);
    if (!role) throw Fatal(fmt::format("--role '{}': expected one of {}", text, joined(model::kRoleNames, ", ")));
    roles.push_back(*role);
  }
  return roles;
}

analysis::OpenedCheckpoint open_checkpoint(const analysis::CheckpointOpener& reader, const std::string& location,
                                           const model::RootOptions& options) {
  analysis::OpenedCheckpoint subject = reader.read(location, options);
  if (subject.fallback_note) output::note(printable(*subject.fallback_note));
  return subject;
}

}  // namespace ckptdb::cli
