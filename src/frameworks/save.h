#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "decode/json/canonical.h"
#include "formats/format.h"
#include "frameworks/documents.h"
#include "frameworks/self_report.h"
#include "frameworks/signs.h"
#include "model/checkpoint.h"
#include "model/problem_codes.h"

namespace ckptdb::frameworks {

// One of the directories that a checkpoint owns.
struct SaveDirectory {
  storage::Directory* listing;
  std::span<const FoundSign> signs;
  bool is_plain;  // The directory is not an item, and not inside one.

  // Null unless the directory shows a sign of that framework.
  [[nodiscard]] const FoundSign* sign_of(std::string_view framework) const;
};

// The listed files of one checkpoint.
struct SaveFiles {
  std::string_view location;
  std::span<const SaveDirectory> directories;  // Parents come first. There are none if the checkpoint is a file.
  std::vector<std::string_view> nested{};      // The locations of other checkpoints inside it.
  bool top_is_bare_tree = false;               // Its directory is a store of arrays, with no list of its leaves.
};

// One checkpoint while it is read: its files, and what the frameworks have found out about it so far.
class Save {
 public:
  Save(SaveFiles files, const storage::RootContext& context, model::Checkpoint& record)
      : files_(std::move(files)), record_(record), documents_(context, record.health) {}

  [[nodiscard]] const SaveFiles& files() const { return files_; }
  [[nodiscard]] model::Checkpoint& record() { return record_; }
  [[nodiscard]] model::Health& health() { return record_.health; }
  [[nodiscard]] Documents& documents() { return documents_; }
  [[nodiscard]] SelfReport& report() { return report_; }

  // Keeps a document that the save's meaning may depend on. It is reported even where documents are not wanted.
  void add_record(std::string name, std::string redacted_json, const std::string& location);

  // Takes in the values of a pickle that are no tensors, and its scalars. Its settings become documents.
  void add_item_values(const formats::Reading& reading, const model::ItemHints& hints);

  // Those values by the item's location. Of many items that differ only in their numbers, the first few stand for all.
  [[nodiscard]] const std::map<std::string, json::Document>& item_values() const { return item_values_; }
  [[nodiscard]] bool wants_values_of(std::string_view location) const;

  // Reports the documents, and puts all that was reported into the record.
  void finish_report();

  // The checkpoint's own directory, or null if the checkpoint is a file.
  [[nodiscard]] storage::Directory* top() const {
    return files_.directories.empty() ? nullptr : files_.directories.front().listing;
  }

  // Null unless the checkpoint's own directory shows a sign of that framework.
  [[nodiscard]] const FoundSign* sign_of(std::string_view framework) const {
    return files_.directories.empty() ? nullptr : files_.directories.front().sign_of(framework);
  }

  // The directory that `location` lies in, or null if that is not one of the checkpoint's.
  [[nodiscard]] const storage::Directory* directory_of(std::string_view location) const;

  // The path from the checkpoint to `location`, with `name` added, as text.
  [[nodiscard]] std::string name_within(std::string_view location, std::string_view name = "") const;

  // Offers evidence of which framework wrote the save. `name` is a string literal, and `why` is a sentence.
  void name_framework(std::string_view name, model::Standing standing, std::string why) {
    record_.framework.offer(name, standing, std::move(why));
  }
  [[nodiscard]] bool is_by(std::string_view name) const { return record_.framework.value() == name; }

  // These two offer evidence that the number in the checkpoint's name is a training step, or that it may not be.
  // `reclaim` relies on a certain step, so a marker that every save has, step or not, is not enough.
  void confirm_step(std::string why) { record_.step_is_certain.offer(true, model::Strength::record, std::move(why)); }
  void doubt_step(std::string why) {
    record_.step_is_certain.offer(false, model::Strength::record, std::move(why));
    record_.step_is_doubted = true;
  }

  // Confirms the step if `file` records the same one as the name has, and doubts it otherwise.
  void compare_step(std::int64_t recorded, std::string_view file);

  // Adds the numbers at any depth of `metrics`, with nested names joined by `/`.
  void add_metrics(json::Value metrics, const std::string& location);

  // `why` is a clause, such as "it has no index". Nothing is added for a location inside one that is already marked.
  void mark_unfinished(std::string_view location, std::string_view why);
  [[nodiscard]] bool is_unfinished(std::string_view location) const;

  // Of several commits, the earliest start and the latest end count.
  void add_commit(Amount started_ns, std::int64_t committed_ns);
  [[nodiscard]] Amount started_ns() const { return started_ns_; }
  [[nodiscard]] Amount committed_ns() const { return committed_ns_; }

  // An item that a commit record lists.
  struct ListedItem {
    std::string location;
    bool is_pytree;
  };
  [[nodiscard]] std::vector<ListedItem>& listed_items() { return listed_items_; }

  // Says that the save was committed with contents that need not be in any format that ckptdb reads.
  void allow_no_items() { allows_no_items_ = true; }
  [[nodiscard]] bool allows_no_items() const { return allows_no_items_; }

  // Says that the save's status depends on a file outside it, which the save's fingerprint does not cover.
  void read_again_next_time() { must_be_read_again_ = true; }
  [[nodiscard]] bool must_be_read_again() const { return must_be_read_again_; }

  // Notes something that was not read, and that leaves the items around it in doubt.
  void add_unread(Error error) { unread_.push_back(std::move(error)); }
  [[nodiscard]] const std::vector<Error>& unread() const { return unread_; }

  // Whether each directory's ranks split the model, so that thousands of items need not each search the listing.
  [[nodiscard]] std::map<const storage::Directory*, bool>& splits_model() const { return splits_model_; }

 private:
  void doubt_step_that_is_a_setting(json::Value settings);

  SaveFiles files_;
  model::Checkpoint& record_;
  Documents documents_;
  SelfReport report_;
  std::set<std::string> reported_documents_;
  std::map<std::string, json::Document> item_values_;
  std::map<std::string, int> items_of_kind_;
  mutable std::map<const storage::Directory*, bool> splits_model_;
  std::vector<std::string> unfinished_;
  std::vector<Error> unread_;
  std::vector<ListedItem> listed_items_;
  bool allows_no_items_ = false;
  bool must_be_read_again_ = false;
  Amount started_ns_;
  Amount committed_ns_;
};

}  // namespace ckptdb::frameworks
