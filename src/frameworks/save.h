#pragma once

#include <span>
#include <string>
#include <vector>

#include "frameworks/documents.h"
#include "model/checkpoint.h"

namespace ckptdb::frameworks {

// The listed files of one checkpoint.
struct SaveFiles {
  std::string_view location;
  storage::Directory* top;                                 // Null if the checkpoint is a file.
  std::span<storage::Directory* const> directories;        // All that it owns, parents first.
  std::span<storage::Directory* const> plain_directories;  // Those that are neither items nor below one.
  std::vector<std::string_view> nested;                    // The locations of other checkpoints inside it.
  bool top_is_bare_tree = false;  // `top` is an item of arrays alone, with no list of its leaves.
};

// An item that a commit record lists, and that is not there.
struct RemovedItem {
  std::string location;
  bool was_pytree;
};

// What the files say about the step. A later value outweighs an earlier one.
enum class StepEvidence : std::uint8_t { none, confirmed, doubted };

// One checkpoint while it is read: its files, and what the frameworks have found out about it so far.
class Save {
 public:
  Save(SaveFiles files, const storage::RootContext& context, model::Checkpoint& record)
      : files_(std::move(files)), record_(record), documents_(context, record.health) {}

  [[nodiscard]] const SaveFiles& files() const { return files_; }
  [[nodiscard]] model::Checkpoint& record() { return record_; }
  [[nodiscard]] model::Health& health() { return record_.health; }
  [[nodiscard]] Documents& documents() { return documents_; }

  // The directory that `location` lies in, or null if that is not one of the checkpoint's.
  [[nodiscard]] const storage::Directory* directory_of(std::string_view location) const;

  // The path from the checkpoint to `location`, with `name` added, as text.
  [[nodiscard]] std::string name_within(std::string_view location, std::string_view name = "") const;

  // Says whose layout it is, where the files prove that. `name` is a string literal. The first one given stays.
  void name_framework(std::string_view name) {
    if (!record_.framework) record_.framework = name;
  }

  // Says that the files prove the number in its name to be a training step. People delete on this, so a marker that
  // any single save has is not enough. If the files record another step than the name does, it stays in doubt.
  void confirm_step(Amount recorded = std::nullopt);

  // Says that the number in its name may be something else. This outweighs all but the user's word.
  void doubt_step() { step_evidence_ = StepEvidence::doubted; }

  [[nodiscard]] StepEvidence step_evidence() const { return step_evidence_; }

  // `why` is a sentence. Nothing is added for a location inside one that is already marked.
  void mark_unfinished(std::string_view location, std::string_view why);
  [[nodiscard]] bool is_unfinished(std::string_view location) const;

  // Of several commits, the earliest start and the latest end count.
  void add_commit(Amount started_ns, std::int64_t committed_ns);
  [[nodiscard]] Amount started_ns() const { return started_ns_; }
  [[nodiscard]] Amount committed_ns() const { return committed_ns_; }

  // Whether they held the weights shows only when the other items have been read.
  [[nodiscard]] std::vector<RemovedItem>& removed_items() { return removed_items_; }

  // Says that it was committed with contents that need not be in any format that we read.
  void allow_no_items() { allows_no_items_ = true; }
  [[nodiscard]] bool allows_no_items() const { return allows_no_items_; }

  // Says that its status rests on a file outside it, which may change while its own files do not.
  void read_again_next_time() { must_be_read_again_ = true; }
  [[nodiscard]] bool must_be_read_again() const { return must_be_read_again_; }

  // Something that was not read, and that leaves the items around it in doubt.
  void add_unread(Error error) { unread_.push_back(std::move(error)); }
  [[nodiscard]] const std::vector<Error>& unread() const { return unread_; }

 private:
  SaveFiles files_;
  model::Checkpoint& record_;
  Documents documents_;
  std::vector<std::string> unfinished_;
  std::vector<Error> unread_;
  StepEvidence step_evidence_ = StepEvidence::none;
  std::vector<RemovedItem> removed_items_;
  bool allows_no_items_ = false;
  bool must_be_read_again_ = false;
  Amount started_ns_;
  Amount committed_ns_;
};

}  // namespace ckptdb::frameworks
