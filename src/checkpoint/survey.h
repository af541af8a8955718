#pragma once

#include <vector>

#include "checkpoint/place.h"
#include "checkpoint/tally.h"

namespace ckptdb::checkpoint {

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
  Tally tally;  // Its fingerprint also covers the options and the versions of its formats.
};

Survey survey(Place place, const Layout& layout);

// Lists the same place anew. The error is Cause::missing if it is gone, or no longer a checkpoint.
Result<Survey> survey_again(const Place& place, const Layout& layout);

}  // namespace ckptdb::checkpoint
