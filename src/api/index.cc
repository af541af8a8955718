#include "ckptdb/index.h"

#include "scan/scan.h"

namespace ckptdb {

std::vector<Scan> update_index(const std::string& index_file, const std::vector<std::string>& roots,
                               const IndexOptions& options) try {
  const scan::Request request{.index_file = index_file,
                              .roots = roots,
                              .options = {.excludes = options.exclude,
                                          .labels = options.label,
                                          .roles = options.role,
                                          .one_file_system = options.one_file_system,
                                          .follow_symlinks = options.follow_symlinks,
                                          .no_documents = options.no_documents,
                                          .anonymous = options.anonymous},
                              .jobs = options.jobs,
                              .full = options.full,
                              .allow_empty = options.allow_empty};
  const scan::Outcome outcome = scan::update_index(request, {.stop = options.stop});

  const std::unique_ptr<db::Connection> index = db::open_for_reading(index_file);
  db::Statement row =
      index->prepare("SELECT root, status, added, changed, unchanged, removed FROM scans WHERE scan_id = ?");
  std::vector<Scan> scans;
  for (const std::int64_t id : outcome.scan_ids) {
    if (!row.with(id).step()) continue;
    scans.push_back(
        {row.path(0), std::string(row.text(1)), row.integer(2), row.integer(3), row.integer(4), row.integer(5)});
  }
  return scans;
} catch (const db::Busy& error) {
  throw IndexBusy(error.what());
} catch (const std::runtime_error& error) {
  throw Failure(error.what());
}

}  // namespace ckptdb
