#pragma once

#include <string>

#include "analysis/reclaim/reclaim.h"
#include "cli/options/command.h"

// The options that `reclaim` and `report` share.
namespace ckptdb::cli {

constexpr Option kKeepLastOption{
    "keep-last", "N",
    "Keep the N highest complete steps of each run. With no --keep rule, only abandoned saves can go"};
constexpr Option kKeepEveryOption{"keep-every", "STEPS", "Also keep the steps that are multiples of this"};
constexpr Option kKeepBestOption{"keep-best", "METRIC:min|max",
                                 "Also keep the best by this metric, and all that lack it", 0, true};
constexpr Option kOlderThanOption{"older-than", "AGE",
                                  "Only what was last written this long ago can go, like 30d (default: 24h)"};

analysis::ReclaimRequest reclaim_request_from(const Arguments& arguments);

// Those that were given, as they would be typed into a shell.
std::string keep_options_as_typed(const Arguments& arguments);

}  // namespace ckptdb::cli
