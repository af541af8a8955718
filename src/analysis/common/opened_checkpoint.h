#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "analysis/common/scope.h"
#include "db/sqlite.h"
#include "model/options.h"

namespace ckptdb::analysis {

// The checkpoint, item or lone _METADATA file that a user named. What is read from storage goes into a temporary index,
// so that there is one way to ask about it, wherever it came from.
struct OpenedCheckpoint {
  std::shared_ptr<db::Connection> views;
  std::int64_t checkpoint_id = 0;
  std::string checkpoint;
  std::string location;                      // The checkpoint's, or that of the part of it that holds the items meant.
  std::optional<std::string> fallback_note;  // Set if it comes from the user's index.

  // Starts `sql`, in which {} stands for the condition that a row with `checkpoint_id` and `item` is the subject's.
  [[nodiscard]] db::Statement select(std::string_view sql) const;
};

// What the command line says. The rest is as the index's root for that location has it.
struct ReadChoices {
  std::optional<std::vector<std::string>> role_rules;
  std::optional<bool> follow_symlinks;
  std::optional<bool> anonymous;
};

// A relative path that does not exist may be one that `ls` printed, from a root. Returns the full path then, else
// `typed`.
std::string complete_from_roots(db::Connection& index, const std::string& typed);

// resolve_scope, of a PATH completed that way.
Scope complete_scope(db::Connection& index, const std::optional<std::string>& typed);

class CheckpointOpener {
 public:
  // `index` may be null.
  CheckpointOpener(std::shared_ptr<db::Connection> index, ReadChoices choices)
      : index_(std::move(index)), choices_(std::move(choices)) {}

  [[nodiscard]] std::string locate(const std::string& typed) const;
  [[nodiscard]] model::RootOptions options_for(const std::string& location) const;
  [[nodiscard]] const ReadChoices& choices() const { return choices_; }

  // Reads storage. What cannot be read there comes from the index, if that has it. Throws Fatal otherwise.
  [[nodiscard]] OpenedCheckpoint read(const std::string& location, const model::RootOptions& options) const;

 private:
  [[nodiscard]] std::optional<OpenedCheckpoint> recall(const std::string& location, const std::string& failure) const;

  std::shared_ptr<db::Connection> index_;
  ReadChoices choices_;
};

}  // namespace ckptdb::analysis
