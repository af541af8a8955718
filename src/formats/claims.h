#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "storage/directory.h"
#include "storage/source.h"

// How formats recognise and claim their items among the files of one directory.
namespace ckptdb::formats {

// Identifies a test of a file's content, such as "is it a GGUF model?". Answers are cached until `version` changes.
struct Question {
  std::string id;
  std::uint32_t version;
};

// Tells from a file's content whether it is one of a format's items. It may read any part of the file.
using Judge = std::function<Result<bool>(const storage::File&)>;

// The first 4 KiB, which is all that most judges need.
Result<Buffer> read_head(const storage::File& file);

// Every file that is opened to tell what it is goes through here. A scan overrides it to remember the results for each
// question, so that an unchanged file is not opened again.
class Sniffer {
 public:
  virtual ~Sniffer() = default;

  // Safe on any thread.
  virtual Result<bool> sniff(const Question& /*question*/, const storage::File& file, const Judge& judge) {
    return judge(file);
  }
};

class FileFormat;

// An item that is one or more files of a directory.
struct Claim {
  FileFormat* format;
  std::string name;                  // The file that gives the item its location.
  std::vector<std::string> parts{};  // Its other files, such as shards.
};

struct Claims {
  std::vector<Claim> found;   // Sorted by name.
  std::vector<Error> errors;  // These files may be items, and could not be opened.
};

// How likely a file's name makes it that the file is an item.
enum class Likelihood : std::uint8_t {
  none,
  unlikely,  // The file is opened only until a few such files in the directory have proved not to be items.
  possible,  // The file is opened only while the format's budget of misses in the directory lasts.
  likely,    // The budget is far larger, and a file that cannot be opened counts as an item.
};

// Offers one directory's files to each format in turn. A claimed file goes to no other format.
class Claimer {
 public:
  // `is_alias` is true for a symlink that only gives an item a second name. No format may claim such a symlink.
  Claimer(const storage::Directory& directory, Sniffer& sniffer, std::function<bool(const storage::Entry&)> is_alias)
      : directory_(directory), sniffer_(sniffer), is_alias_(std::move(is_alias)) {}

  void offer_to(FileFormat& format);
  void offer_remains_to(FileFormat& format);
  Claims finish() &&;

  // The methods below are for the format whose turn it is. A file is free until a format claims it.

  [[nodiscard]] const storage::Directory& directory() const { return directory_; }
  [[nodiscard]] Sniffer& sniffer() const { return sniffer_; }
  [[nodiscard]] const FileFormat& format() const { return *format_; }
  [[nodiscard]] bool is_free(const storage::Entry& file) const;

  // Whether a free file is an item, by Format::is_item_file().
  bool sniff(const storage::Entry& file, Likelihood likelihood);

  // Claims each file that sniff() accepts. Damage may hide what a file holds, so `is_item_or_damaged` then judges the
  // files whose names differ from an item's only in digits, such as `net_2.pt` beside `net_1.pt`.
  void claim_series(const std::function<Likelihood(std::string_view)>& likelihood_of, const Judge& is_item_or_damaged);

  // All the names must be those of free files.
  void claim(std::string name, std::vector<std::string> parts = {});

 private:
  void start_turn(FileFormat& format);
  void add_error(const Error& error);
  Result<bool> ask(const storage::Entry& file, bool follows_an_item);
  [[nodiscard]] bool budget_lasts_for(std::string_view name, Likelihood likelihood) const;

  const storage::Directory& directory_;
  Sniffer& sniffer_;
  std::function<bool(const storage::Entry&)> is_alias_;
  FileFormat* format_ = nullptr;
  std::map<std::string, std::int64_t> misses_by_pattern_;
  std::map<const storage::Entry*, std::optional<Result<bool>>> asked_ahead_;
  std::size_t patterns_missed_ = 0;
  std::set<std::string, std::less<>> taken_;
  std::int64_t unlikely_misses_ = 0;
  Claims claims_;
};

}  // namespace ckptdb::formats
