#include "scan/crawl/archive_rows.h"

#include <fmt/format.h>

#include "checkpoint/experiment/files.h"
#include "checkpoint/second_look.h"
#include "checkpoint/tally.h"
#include "model/problem_codes.h"
#include "storage/archive/archive.h"
#include "storage/local.h"

namespace ckptdb::scan {
namespace {

model::Problem problem_of_unread(const std::string& location, const Error& why) {
  return model::make_problem(model::Code::archive_not_read, location,
                             fmt::format("{}, so it may hold checkpoints that are not in the index.", why.message));
}

checkpoint::Tally tally_of(const storage::Entry& file) {
  checkpoint::Tally tally;
  tally.add(file);
  return tally;
}

}  // namespace

model::Fingerprint fingerprint_of_archive(const storage::RootContext& context, const storage::Entry& file) {
  checkpoint::Tally tally = tally_of(file);
  // --unpack matters only while a compressed tar inside could exceed it.
  const std::int64_t unpacked = std::min(context.source->traits().most_unpacked_bytes, file.size);
  tally.add_fact(
      fmt::format("{} {} {}", checkpoint::how_archives_are_read(context), experiment::kReadersVersion, unpacked));
  return tally.fingerprint();
}

bool keep_unchanged_archive(const Crawl& job, const storage::File& file) {
  const auto known = job.known.archives.find(file.location());
  if (known == job.known.archives.end() ||
      job.known.folders.find(file.location())->fingerprint != fingerprint_of_archive(job.context, file.entry())) {
    return false;
  }
  for (db::KnownRows::Row* row : known->second.rows) row->was_seen = true;
  job.progress.checkpoints += known->second.checkpoint_count;
  job.progress.bytes += known->second.checkpoint_bytes;
  return true;
}

Result<model::Folder> row_of_archive(const Crawl& job, const storage::File& file, model::Folder top) {
  const archive::Archive opened = CKPTDB_TRY(archive::Archive::open(file));
  const auto [bytes, disk_bytes] = opened.own_bytes();
  top.location = file.location();
  top.owner = storage::owner_name(file.entry().owner);
  top.files = {top.files.count + 1, top.files.bytes + bytes, top.files.disk_bytes + disk_bytes,
               tally_of(file.entry()).files.linked};
  top.is_archive = true;
  top.fingerprint = fingerprint_of_archive(job.context, file.entry());
  const std::optional<Error>& fault = opened.catalogue().fault;
  if (!fault) return top;
  if (fault->cause == Cause::limit) {
    top.problems = {problem_of_unread(top.location, *fault)};
  } else if (job.context.source->has_writer(top.location, file.entry())) {
    top.problems = checkpoint::health_while_changing(top.location).problems;
    top.fingerprint = 0;
  } else {
    top.problems = {model::to_problem({fault->cause, fault->message, top.location})};
  }
  return top;
}

model::Folder row_of_unread_archive(const storage::File& file, const Error& why) {
  checkpoint::Tally tally = tally_of(file.entry());
  tally.add_fact(why.message);
  return {.location = file.location(),
          .owner = storage::owner_name(file.entry().owner),
          .files = tally.files,
          .fingerprint = tally.fingerprint(),
          .is_archive = true,
          .problems = {problem_of_unread(file.location(), why)}};
}

}  // namespace ckptdb::scan
