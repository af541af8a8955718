#pragma once

#include <map>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "db/writers/replacer.h"
#include "model/records.h"

namespace ckptdb::db {

// Formats what the Writer would otherwise spend its one thread on. Call it once for each checkpoint, on any thread.
void make_ready_to_store(model::Checkpoint& checkpoint);

// Stores the records from a scan of one root. A record's rows and its fingerprint are stored together.
class Writer {
 public:
  Writer(Connection& index, std::int64_t root_id, std::int64_t serial, std::int64_t started_at)
      : index_(index), replacer_(index, serial), root_id_(root_id), serial_(serial), started_at_(started_at) {}

  void put(const model::Record& record);

 private:
  void store(const model::Checkpoint& checkpoint);
  void store(const model::Run& run);
  void store(const model::Folder& folder);
  void store(const model::SniffResult& sniff);
  void store(const model::Reading& reading);

  // Inserts a row, or updates the one with the same path. Each table must always be given the same columns.
  template <typename... Columns>
  void put_row(std::string_view table, bool is_new, const Columns&... columns);

  Amount id_of(const model::Tree* tree);
  void store_row(const model::Checkpoint& checkpoint, std::int64_t run_id, bool is_new);
  void add_metrics(const std::vector<model::Metric>& metrics, std::int64_t checkpoint_id);
  void add_documents(const std::vector<model::Document>& documents, std::int64_t run_id, std::int64_t checkpoint_id);
  void add_links(const std::vector<model::Link>& links, std::int64_t holder);

  Connection& index_;
  Replacer replacer_;
  std::int64_t root_id_;
  std::int64_t serial_;
  std::int64_t started_at_;
  std::unordered_map<Hash, std::int64_t, HashOfHash> tree_ids_;
  std::map<std::pair<std::string_view, bool>, Statement*> inserts_;  // The connection owns the statements.
};

// Stores the JSON unless the index has it, and returns its id.
std::int64_t json_id(Connection& index, const std::string& json);

// `nan`, `inf` or `-inf`, and none for a finite value.
model::Text non_finite_name(double value);

void add_problem(Connection& index, const model::Problem& problem, Amount checkpoint_id = {}, Amount run_id = {});

// The index stores these numbers in `_mention`.
enum class MentionOwner : std::uint8_t { checkpoint = 0, run = 1, reading = 2, folder = 3 };

void add_mentions(Connection& index, std::span<const model::Mention> mentions, MentionOwner owner, std::int64_t id);

}  // namespace ckptdb::db
