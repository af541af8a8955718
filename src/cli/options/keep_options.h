#pragma once

#include <string>
#include <vector>

#include "analysis/reclaim/reclaim.h"
#include "cli/options/arguments.h"

// The options that choose what `reclaim` keeps, and the policy files that hold them.
namespace ckptdb::cli {

// Returns `others`, followed by --policy and the options that a rule of a policy takes.
std::vector<Option> with_keep_options(std::vector<Option> others);

bool has_keep_options(const Arguments& arguments);

// Warns on standard error about an age in minutes. Throws Fatal.
analysis::ReclaimRequest reclaim_request_from(const Arguments& arguments);

// `6m` may have been meant as months. `place` stands before the option's name.
void warn_of_minutes(const Arguments& arguments, const AgeOption& option, std::string_view place);

// Throws Fatal with the line at fault. `file` is only for messages.
analysis::Policy parse_policy(const std::string& file, std::string text);

// Returns the keep options that were given, quoted for a shell.
std::string keep_options_as_typed(const Arguments& arguments);

// Throws Fatal, naming the option, unless `text` is `METRIC:min` or `METRIC:max`.
analysis::BestRule parse_best_rule(std::string_view option, const std::string& text);

}  // namespace ckptdb::cli
