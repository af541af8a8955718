#pragma once

#include <memory>
#include <vector>

#include "checkpoint/tally.h"

namespace ckptdb::checkpoint {

// Where a checkpoint is: a directory, or one file.
struct Place {
  const source::View* view;
  std::string location;
  std::unique_ptr<source::Directory> directory{};  // Open. Null for a file.
  std::unique_ptr<source::Entry> file{};
  format::Format* file_format = nullptr;
};

Place place_of(std::unique_ptr<source::Directory> directory);

// Takes the files out of `directory`, to be checkpoints of their own.
std::vector<Place> take_places(source::Directory& directory, const std::vector<ItemFile>& files);

struct SurveyedItem {
  format::Format* format;
  format::ItemPlace place;
};

// A checkpoint with all its directories listed, and none of its files read.
struct Survey {
  Place place;
  std::vector<SurveyedItem> items;
  std::vector<source::Directory*> directories;        // All that it owns, parents first.
  std::vector<source::Directory*> plain_directories;  // Those that are neither items nor below one.
  std::vector<Error> errors;                          // What could not be listed.
  std::vector<Place> nested;                          // Other checkpoints inside it. Their files are not counted here.
  bool holds_mount_point = false;
  Tally tally;  // Its fingerprint covers the options and the reader's version too.
};

Survey survey(Place place, const Layout& layout);

// Lists the same place anew. Cause::missing if it is gone, or no longer a checkpoint.
Result<Survey> survey_again(const Place& place, const Layout& layout);

}  // namespace ckptdb::checkpoint
