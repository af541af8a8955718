#pragma once

#include <vector>

#include "checkpoint/formats.h"

namespace ckptdb::checkpoint {

struct ItemFile {
  std::string name;
  formats::Format* format;
};

struct ItemFiles {
  std::vector<ItemFile> found;  // Sorted by name.
  std::vector<Error> errors;    // Files that may be items, and could not be opened.
};

// Tells from listings what is a checkpoint and what is an item, by the rules in docs/formats.md. It looks at a
// directory's children where it must, and opens a file only through the Sniffer. All directories given must be open.
class Layout {
 public:
  Layout(const Formats& formats, formats::Sniffer& sniffer) : formats_(formats), sniffer_(sniffer) {}

  // For a directory that is in no checkpoint. An error means that it cannot be told.
  Result<bool> starts_checkpoint(storage::Directory& directory) const;

  // Null if the directory is not an item.
  Result<formats::Format*> item_format(storage::Directory& directory, bool is_below_item = false) const;

  [[nodiscard]] ItemFiles item_files(const storage::Directory& directory) const;

  // For a file that the user named, whatever it is called. Null if it is not an item.
  [[nodiscard]] Result<formats::Format*> named_file_format(const storage::File& file) const;

  // Whether a directory is a checkpoint because it has a step and its items have none: `step_9/params`.
  Result<bool> groups_items(storage::Directory& directory) const;

  // Whether a symlink to this file is an alias of a checkpoint, rather than a checkpoint kept in a cache of blobs.
  [[nodiscard]] bool may_be_item_file(std::string_view location) const;

 private:
  Result<bool> holds_checkpoint_with_step(storage::Directory& directory, const ItemFiles& files) const;

  const Formats& formats_;
  formats::Sniffer& sniffer_;
};

// It has one of Orbax's marker files, or is named like an unfinished save.
bool is_marked(const storage::Directory& directory);

// Whether an item without a step may be one of several in a parent that has one.
bool may_be_grouped(const storage::Directory& item);

}  // namespace ckptdb::checkpoint
