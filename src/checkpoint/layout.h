#pragma once

#include <memory>
#include <vector>

#include "formats/format.h"

namespace ckptdb::checkpoint {

// Tells from listings what is a checkpoint and what is an item, by the rules in docs/formats.md. It asks the formats
// and frameworks, looks at a directory's children where it must, and opens a file only through the Sniffer. All
// directories given must be open. Threads may share it.
class Layout {
 public:
  // Without a `sniffer`, nothing is remembered about the files that were opened.
  explicit Layout(const model::RootOptions& options, formats::Sniffer* sniffer = nullptr);

  [[nodiscard]] const std::vector<std::unique_ptr<formats::Format>>& formats() const { return formats_; }
  [[nodiscard]] const model::RootOptions& options() const { return options_; }
  [[nodiscard]] const std::vector<model::RoleRule>& role_rules() const { return role_rules_; }

  // For a directory that is in no checkpoint. An error means that it cannot be told.
  Result<bool> starts_checkpoint(storage::Directory& directory) const;

  // Null if the directory is not an item.
  Result<formats::Format*> item_format(storage::Directory& directory, bool is_below_item = false) const;

  // For a directory in which a save would keep an item. Null if it holds no tree of bare arrays.
  [[nodiscard]] formats::Format* bare_tree_format(storage::Directory& directory) const;

  [[nodiscard]] formats::Claims item_files(const storage::Directory& directory) const;

  // For a file that the user named, whatever it is called. Null if it is not an item.
  [[nodiscard]] Result<formats::Format*> named_file_format(const storage::File& file) const;

  // Whether a directory is a checkpoint because it has a step and its items have none, as in `step_9/params`.
  Result<bool> groups_items(storage::Directory& directory, bool is_below_item = false) const;

  // Whether a symlink to this file is an alias of a checkpoint, rather than a checkpoint kept in a cache of blobs.
  [[nodiscard]] bool may_be_item_file(std::string_view location,
                                      formats::Likelihood at_least = formats::Likelihood::unlikely) const;

  [[nodiscard]] bool is_formats_own_file(std::string_view name) const;

  // Whether a marked directory is in a format that the options ask for.
  bool is_in_selected_format(storage::Directory& marked) const;

 private:
  bool holds_selected_item(storage::Directory& directory) const;
  [[nodiscard]] bool expects_bare_tree(const storage::Directory& directory) const;
  Result<bool> is_run_of_steps(storage::Directory& directory) const;
  Result<bool> holds_checkpoint_with_step(storage::Directory& directory, const formats::Claims& files) const;

  model::RootOptions options_;
  std::vector<std::unique_ptr<formats::Format>> formats_;
  formats::Sniffer& sniffer_;
  std::vector<model::RoleRule> role_rules_;
  std::vector<std::string_view> never_items_;  // The names of files that saves and their items keep about themselves.
};

// Whether a framework's files mark the directory, or it is named like an unfinished save.
bool is_marked(const storage::Directory& directory);

// Whether the directory's files are one model, and nothing marks it as a save.
bool is_model_directory(const storage::Directory& directory);

// Whether one model directory is a part of another.
bool is_component(const storage::Directory& model, const storage::Directory& below);

// Whether the directory was saved and committed by a call of its own.
bool has_own_commit(const storage::Directory& directory);

// Whether all the items in the directory belong to it, however they were saved.
bool is_whole_save(const storage::Directory& directory);

// Whether an item without a step may be one of several in a parent that has one.
bool may_be_grouped(const storage::Directory& item);

}  // namespace ckptdb::checkpoint
