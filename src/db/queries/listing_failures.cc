#include "db/queries/listing_failures.h"

namespace ckptdb::db {

ListingFailures load_listing_failures(Connection& index) {
  Statement select = index.prepare("SELECT checkpoint_id, location FROM gaps");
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
