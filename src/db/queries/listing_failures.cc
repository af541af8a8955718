#include "db/queries/listing_failures.h"

#include <fmt/core.h>

#include "model/problem_codes.h"

namespace ckptdb::db {

ListingFailures load_listing_failures(Connection& index) {
  Statement select =
      index.prepare(fmt::format("SELECT checkpoint_id, location FROM _problem "
                                "WHERE (checkpoint_id IS NOT NULL OR run_id IS NULL) AND code IN ({}, '{}')",
                                model::storage_faults_in_sql(), to_string(model::Code::root_missing)));
  ListingFailures failures;
  while (select.step()) {
    if (select.is_null(0)) {
      failures.other_locations.push_back(select.path(1));
    } else {
      failures.checkpoint_ids.insert(select.integer(0));
    }
  }
  return failures;
}

}  // namespace ckptdb::db
