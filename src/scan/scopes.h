#pragma once

#include <memory>
#include <string>
#include <vector>

#include "db/roots.h"
#include "scan/request.h"

namespace ckptdb::scan {

// A root, or a part of a root, that is to be crawled.
struct Scope {
  std::string location;
  db::Root root;
  bool is_known;  // The index has the root already.
  std::shared_ptr<storage::Source> source;
};

// Turns the roots that the user typed into scopes that do not overlap, so that no checkpoint is stored twice.
std::vector<Scope> plan_scopes(db::Connection& index, const Request& request, const Environment& environment);

}  // namespace ckptdb::scan
