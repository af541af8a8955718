#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "prune/open_directory.h"

// One run's trash, laid out as model/trash.h says. A batch's record lists what `apply` meant to move, and the batch's
// files show what is there. So a kill at any point leaves nothing to repair but empty directories.
namespace ckptdb::prune {

// What a checkpoint must be to stand in for an entry. The entry's survivor was such a one, but may go in its turn.
struct StandIn {
  std::string run;  // From the directory that holds the trash.
  std::string series;
  std::int64_t step;      // It has this step or a higher one, or else
  std::int64_t saved_at;  // it is no older than this.
};

struct Entry {
  std::string path;  // From the run, and equally from its batch.
  std::string reason;
  std::string stamp;
  std::int64_t bytes = 0;
  std::optional<StandIn> stand_in{};
  std::string identity{};
  std::string parent_identity{};  // Of the directory that it came from, if that lies in a checkpoint.
  std::string batch{};
  std::int64_t trashed_at = 0;
  bool is_unfinished = false;  // `apply` was interrupted in this batch.
  std::optional<std::string> owner{};
};

class Trash {
 public:
  // `writes` takes the run's lock.
  static Result<Trash> of(const std::string& run, bool writes);

  [[nodiscard]] const OpenDirectory& run() const { return run_; }
  [[nodiscard]] std::string origin_of(const Entry& entry) const;
  [[nodiscard]] std::string location_of(const Entry& entry) const;

  // What the trash holds, in the order in which to put it back. `faults` gets whatever else is there.
  [[nodiscard]] Result<std::vector<Entry>> entries(std::vector<Error>& faults) const;

  // Fails unless the entry's files in the run have its stamp. It fills in the identities, the size and the owner.
  [[nodiscard]] Result<> prepare(Entry& entry) const;

  // A batch is begun with all its entries, which then move one at a time.
  [[nodiscard]] Result<> begin_batch(std::span<Entry> entries, std::int64_t now, bool is_of_run_below) const;
  [[nodiscard]] Result<> take(const Entry& entry) const;
  [[nodiscard]] Result<> finish_batch(const std::string& batch) const;

  [[nodiscard]] Result<> can_put_back(const Entry& entry) const;
  [[nodiscard]] Result<> put_back(const Entry& entry) const;

  // Fails unless the entry is exactly what `apply` moved. Call it before purge().
  [[nodiscard]] Result<> can_purge(const Entry& entry) const;
  [[nodiscard]] Result<> purge(const Entry& entry) const;

  // Removes empty batches and an empty trash. With `finishes_purges`, it also deletes what a killed purge left.
  [[nodiscard]] Result<> tidy(bool finishes_purges = false) const;

 private:
  explicit Trash(OpenDirectory run) : run_(std::move(run)) {}

  [[nodiscard]] Result<OpenDirectory> open_batch(const std::string& batch) const;
  [[nodiscard]] Result<OpenDirectory> holder_of(const Entry& entry) const;

  OpenDirectory run_;
};

}  // namespace ckptdb::prune
