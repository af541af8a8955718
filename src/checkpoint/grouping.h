#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "checkpoint/facts.h"

// Decides what is a checkpoint, and what belongs to it. The answers depend on the
// facts alone. Grouping adds the symlinked directories that it follows to their listings, and takes nothing out.
namespace ckptdb::checkpoint {

// Whether a directory holds the steps of a run. An error means that no step was found and something was unreadable.
const Result<Steps>& steps_in(DirectoryFacts& directory);

// Whether a framework's files mark the directory as a save, or it is named like an unfinished one.
bool is_marked(DirectoryFacts& directory);

// Why a directory outside any checkpoint starts a new checkpoint.
enum class Start : std::uint8_t {
  none,
  marked,         // A framework's files or its temporary name show a save or a model.
  item,           // The directory is one item.
  step_of_items,  // The directory has a step and its items have none, as in `step_9/params`.
};

// Fails if something that the answer depends on cannot be read.
Result<Start> start_of(DirectoryFacts& directory);

inline Result<bool> starts_checkpoint(DirectoryFacts& directory) {
  return CKPTDB_TRY(start_of(directory)) != Start::none;
}

// The sentence that `explain` prints for start_of().
std::string why_start(Start start, DirectoryFacts& directory);

// All that lies in the directory of one checkpoint. Each `why` is a sentence.
struct Grouping {
  struct Owned {
    storage::Directory* directory;
    DirectoryFacts* facts;  // Null inside an item's data.
    bool is_plain;          // The directory is not an item, and not inside one.
  };

  // The claimed `file` in `directory`, or `directory` itself if `file` is null.
  struct Member {
    storage::Directory* directory;
    const formats::Claim* file;
    std::string_view why;
  };

  struct Item {
    Member member;
    formats::Format* format;
  };

  struct Nested {
    Member member;
    storage::Directory* parent;
    bool may_be_part;  // The member lies inside a step or an item, so its number may count parts, not steps.
  };

  std::vector<Owned> directories;  // Parents come first.
  std::vector<Item> items;
  std::vector<Nested> nested;   // Other checkpoints.
  std::vector<Error> unlisted;  // Subdirectories that could not be listed.
  std::vector<Error> errors;    // Files that could not be sniffed.
};

Grouping group(DirectoryFacts& top);

}  // namespace ckptdb::checkpoint
