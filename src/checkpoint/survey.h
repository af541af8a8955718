#pragma once

#include <memory>
#include <vector>

#include "checkpoint/tally.h"

namespace ckptdb::checkpoint {

// Where a checkpoint is: a directory, or one file.
struct Place {
  const storage::RootContext* context;
  std::string location;
  std::unique_ptr<storage::Directory> directory{};  // Open. Null for a file.
  std::unique_ptr<storage::Entry> file{};
  formats::Format* file_format = nullptr;
};

Place place_of(std::unique_ptr<storage::Directory> directory);

// Takes the files out of `directory`, to be checkpoints of their own.
std::vector<Place> take_places(storage::Directory& directory, const std::vector<ItemFile>& files);

struct SurveyedItem {
  formats::Format* format;
  formats::ItemPlace place;
};

// A checkpoint with all its directories listed, and none of its files read.
struct Survey {
  Place place;
  std::vector<SurveyedItem> items;
  std::vector<storage::Directory*> directories;        // All that it owns, parents first.
  std::vector<storage::Directory*> plain_directories;  // Those that are neither items nor below one.
  std::vector<Error> errors;                           // What could not be listed.
  std::vector<Place> nested;                           // Other checkpoints inside it. Their files are not counted here.
  bool holds_mount_point = false;
  Tally tally;  // Its fingerprint covers the options and the reader's version too.
};

Survey survey(Place place, const Layout& layout);

// Lists the same place anew. Cause::missing if it is gone, or no longer a checkpoint.
Result<Survey> survey_again(const Place& place, const Layout& layout);

}  // namespace ckptdb::checkpoint
