#pragma once

#include "db/item_writer.h"
#include "model/records.h"

namespace ckptdb::db {

// Stores what a scan of one root finds. A thing's rows and its fingerprint go in together.
class Writer {
 public:
  Writer(Connection& index, std::int64_t root_id, std::int64_t serial, std::int64_t started_at)
      : index_(index), items_(index), root_id_(root_id), serial_(serial), started_at_(started_at) {}

  void put(const model::Record& found);

 private:
  struct Ids {
    std::int64_t run;
    std::int64_t checkpoint;  // 0 for the run itself.
  };

  void store(const model::Checkpoint& checkpoint);
  void store(const model::Run& run);
  void store(const model::Folder& folder);
  void store(const model::SniffResult& sniff);

  void store_row(const model::Checkpoint& checkpoint, Ids& ids);
  void clear_parts(const model::Checkpoint& checkpoint, Ids ids);
  void add_users_data(const model::Checkpoint& checkpoint, Ids ids);
  void add_documents(const std::vector<model::Document>& documents, Ids ids);
  void add_links(const std::vector<model::Link>& links, std::int64_t holder);
  std::int64_t stale_run_id(std::string_view location);

  Connection& index_;
  ItemWriter items_;
  std::int64_t root_id_;
  std::int64_t serial_;
  std::int64_t started_at_;
  std::map<std::string, std::int64_t, std::less<>> stale_runs_;
};

void add_problem(Connection& index, const model::Problem& problem, Amount checkpoint_id = {}, Amount run_id = {});

}  // namespace ckptdb::db
