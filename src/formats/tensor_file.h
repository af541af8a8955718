#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "decode/zip/directory.h"
#include "formats/format.h"
#include "formats/value_sink.h"
#include "model/raw_tree.h"
#include "util/ranged_reader.h"

// Helpers for the formats that keep tensors in one file, or in a set of such files.
namespace ckptdb::formats {

// What is about to be read, which decides how far a reader reads ahead.
enum class Reach : std::uint8_t {
  header,     // Some kilobytes at either end of the file.
  scattered,  // A short header before each array.
  all,
};

// Opens the file once. It fails for an empty file and for a Git LFS pointer. In a bucket it reads so far ahead that one
// request at each end covers a usual header. The errors of its reads may not name the file.
Result<RangedReader> open_reader(const storage::File& file, Reach reach = Reach::header);

// Opens the file and parses its header. Errors name the file.
template <typename Header>
Result<Header> parse_file(const storage::File& file, Result<Header> (*parse)(RangedReader&)) {
  RangedReader reader = CKPTDB_TRY(open_reader(file));
  return in_file(parse(reader), file.location());
}

// Tells from a file's content and its name whether it is an item. It fails if the file is too damaged to tell.
using ContentJudge = Result<bool> (*)(RangedReader& file, std::string_view name);

// For Format::is_item_file(). A file that is empty, a Git LFS pointer or too damaged for `judge` has only its name to
// go by, and counts as an item if `likelihood` is `likely`.
Result<bool> judge_file(const storage::File& file, Likelihood likelihood, ContentJudge judge);

// A Judge that takes a damaged file for an item, as Claimer::claim_series() needs.
inline Judge counting_damage(ContentJudge judge) {
  return [judge](const storage::File& file) { return judge_file(file, Likelihood::likely, judge); };
}

struct FileLeaves {
  model::RawTree tree;               // In any order. All that its leaves point to is static or in `tree.text`.
  std::vector<Amount> stored_bytes;  // The bytes that each leaf takes in the file. It is empty if none are known.
  bool is_partial = false;           // Some leaves could not be listed.
  bool has_unlisted_values = false;  // As in a Reading.
  bool has_optimizer = false;        // This and the next are as in a Reading too.
  std::string plain_values;
  model::Health health;
  model::Imports imports;
  std::optional<std::string> custom_metadata;  // Redacted JSON.
  std::vector<Arena> appended_text;            // Owns what the views of appended leaves point to.

  // Adds a leaf with one key, which is static or in `tree.text`.
  void add(std::string_view key, model::RawLeaf leaf, Amount bytes_in_file);

  // Notes what stopped the listing of `file`.
  void stop_at(Error error, const storage::File& file);

  // Takes over the leaves and problems of another file of the same item.
  void append(FileLeaves other);
};

using ReadLeaves = std::function<FileLeaves(const storage::File&)>;

// Unpacks every member of a zip and checks its CRC. A zip whose directory does not parse is left to Format::read().
void check_zip(const storage::File& file, DataCheck& check);
void check_zip_members(const storage::File& file, zip::Directory members, DataCheck& check);

}  // namespace ckptdb::formats
