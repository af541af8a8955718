#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "formats/claims.h"
#include "formats/value_sink.h"
#include "model/checkpoint.h"
#include "model/raw_tree.h"

namespace ckptdb::formats {

// An item is either a directory, or a file with any number of parts.
struct ItemPlace {
  storage::Directory* directory = nullptr;
  std::optional<storage::File> file{};
  std::vector<storage::File> parts{};
  storage::Directory* beside = nullptr;          // The directory that holds `file`, if that belongs to the checkpoint.
  std::shared_ptr<storage::Directory> around{};  // Otherwise, that directory. It is not listed until a format asks.

  [[nodiscard]] const std::string& location() const { return file ? file->location() : directory->location(); }
};

struct Reading {
  model::Item item;  // The caller fills in its location, name and status.
  model::Health health;
  std::optional<std::string> custom_metadata;  // Redacted JSON.
  std::vector<model::Scalar> scalars{};        // Its counters and scores, where those are tensors.
  std::string plain_values{};                  // JSON that is not yet redacted, with the values that are no leaves.
  bool has_optimizer = false;                  // The item holds an optimizer, even if that has no tensors.
  bool has_unlisted_values = false;            // The item holds values that are no leaves, such as a pickle's epoch.
  bool rests_on_other_files = false;           // The item needs files that its checkpoint's fingerprint does not cover.
};

// One way of storing tensors. The table in model/frameworks.cc says how trainers lay out saves around formats. A format
// is a FileFormat or a DirectoryFormat. Any thread may call any method.
class Format {
 public:
  virtual ~Format() = default;

  [[nodiscard]] virtual std::string_view id() const = 0;

  // Raise it when the same files would give other rows. The next scan then reads this format's items again.
  [[nodiscard]] virtual std::uint32_t version() const = 0;

  // Judges a file by its content. The Claimer calls this, and so does a command whose argument is a file.
  [[nodiscard]] virtual Result<bool> is_item_file(const storage::File& /*file*/) const { return false; }

  // Whether a file of this name belongs to the format's own structure, and so is no document of the user's.
  [[nodiscard]] virtual bool is_own_file(std::string_view /*name*/) const { return false; }

  // Reads all that can be read without the tensors' data.
  virtual Reading read(const ItemPlace& place, const model::ItemHints& hints) = 0;

  // Gives the values of the item's tensors to `sink`. It is called only for an item that read() found complete. Most
  // formats need only formats/stored_tensors.h.
  virtual void read_values(const ItemPlace& /*place*/, ValueSink& /*sink*/) const {}

  // Whether read_values() can take one of an item's parts as if it were an item.
  [[nodiscard]] virtual bool has_readable_parts() const { return true; }

  // Reads all the item's data, and verifies its checksums. What read() finds wrong is not reported again.
  virtual void check_data(const ItemPlace& place, DataCheck& check) const {
    if (place.file) read_through(*place.file, check);
    for (const storage::File& part : place.parts) read_through(part, check);
  }

  [[nodiscard]] Question question() const { return {std::string(id()), version()}; }

 protected:
  // `read` gives the item's values to a sink, as read_values() does.
  template <typename Read>
  [[nodiscard]] static Reading with_scalars(Reading reading, const Read& read) {
    if (reading.item.tree && reading.health.status == model::Status::complete)
      reading.scalars = read_scalars(*reading.item.tree, reading.health, read);
    return reading;
  }
};

// A format whose items are one or more files of a directory.
class FileFormat : public Format {
 public:
  [[nodiscard]] virtual Likelihood likelihood(std::string_view /*name*/) const { return Likelihood::none; }

  // By default, each file that likelihood() and is_item_file() accept is an item of its own.
  virtual void claim_files(Claimer& claimer) const;

  // A second turn, after all formats have had their first, for names that more often belong to another format.
  virtual void claim_remaining_files(Claimer& /*claimer*/) const {}

  // Whether a file of this name may be one of an item's several files, so that its directory must be listed.
  [[nodiscard]] virtual bool may_have_parts(std::string_view /*name*/) const { return false; }

  // An item's file name without the format's extension.
  [[nodiscard]] virtual std::string_view stem(std::string_view name) const { return name; }
};

// A format whose items are directories. All the directories that it is given are open.
class DirectoryFormat : public Format {
 public:
  enum class Fit : std::uint8_t {
    none,
    stray_file,  // The directory holds one of the format's files, among things that have nothing to do with it.
    item,
  };

  // Inside another item, only a marker file can start a new item.
  virtual Result<Fit> fit(storage::Directory& directory, bool is_below_item, Sniffer& sniffer) const = 0;

  // Whether the directory holds a tree of arrays with no list of its leaves. A data set may look the same, so the tree
  // is an item only where a save is expected.
  [[nodiscard]] virtual bool holds_bare_tree(storage::Directory& /*directory*/) const { return false; }

  // Whether a directory somewhere below one of this format's items holds nothing but that item's data.
  [[nodiscard]] virtual bool is_item_data(const storage::Directory& /*directory*/) const { return false; }
};

// Whether a directory below an item of `format` holds nothing but that item's data.
inline bool is_item_data(const Format& format, const storage::Directory& directory) {
  const auto* of_directories = dynamic_cast<const DirectoryFormat*>(&format);
  return of_directories != nullptr && of_directories->is_item_data(directory);
}

}  // namespace ckptdb::formats
