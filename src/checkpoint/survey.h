#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "checkpoint/facts.h"
#include "checkpoint/tally.h"
#include "frameworks/save.h"

// Lists all that belongs to one checkpoint, and fingerprints the listing, before its items are read.
namespace ckptdb::checkpoint {

// Raise it when a change to a framework, or to rules that all formats share, would give other rows for the same files.
// The next scan then reads everything again. A change to one format raises that format's version instead.
constexpr std::uint32_t kLayoutVersion = 6;

// kLayoutVersion and every format's version. Two builds that agree on this text give the same rows.
std::string reader_versions();

// Where a checkpoint is: a directory, or the files of one item.
struct Place {
  const storage::RootContext* context;
  std::string location;
  std::unique_ptr<storage::Directory> directory{};  // Already listed, or null if the checkpoint is a file.
  std::unique_ptr<storage::Entry> file{};
  formats::Format* file_format = nullptr;
  std::vector<storage::Entry> parts{};  // The item's other files, which lie beside `file`.
  bool may_be_part = false;             // The place lies inside another checkpoint's step or item.
};

Place place_of(std::unique_ptr<storage::Directory> directory);

// Takes the claimed files out of `directory`, to be checkpoints of their own.
std::vector<Place> take_places(storage::Directory& directory, const std::vector<formats::Claim>& claims);

// The item of several files that the file at `location` belongs to, if there is one. It lists the directory anew.
Result<std::optional<Place>> place_with_parts(const storage::RootContext& context, const std::string& location,
                                              const Layout& layout);

struct SurveyedItem {
  formats::Format* format;
  formats::ItemPlace place;
  std::string_view why{};  // Why the item belongs to the checkpoint, as a sentence.
};

// A checkpoint with all its directories listed, and none of its files read.
struct Survey {
  Place place;
  std::vector<SurveyedItem> items;
  std::vector<frameworks::SaveDirectory> directories;  // The checkpoint's own directories, parents first.
  std::vector<Error> errors;                           // What could not be listed or sniffed.
  std::vector<Place> nested;                           // Other checkpoints inside it. Their files are not counted here.
  bool holds_mount_point = false;
  Tally tally;  // Its fingerprint also covers the options and the versions of its formats.
};

Survey survey(Place place, const Layout& layout);

// Null unless the checkpoint lies in an archive, or is the top of one.
const storage::ArchiveFacts* archive_of(const Survey& survey);

// Lists the same place anew. The error is Cause::missing if it is gone, or no longer a checkpoint.
Result<Survey> survey_again(const Place& place, const Layout& layout);

}  // namespace ckptdb::checkpoint
