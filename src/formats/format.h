#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "formats/data_check.h"
#include "model/checkpoint.h"
#include "model/options.h"
#include "storage/directory.h"

namespace ckptdb::formats {

// Judges a file by its first bytes. A scan remembers the verdicts, so that an unchanged file is not opened again.
class Sniffer {
 public:
  static constexpr std::int64_t kHeadBytes = 4096;
  using Judge = std::function<bool(std::string_view head)>;

  virtual ~Sniffer() = default;

  // Safe on any thread.
  virtual Result<bool> sniff(const storage::File& file, const Judge& judge) {
    const Buffer head = CKPTDB_TRY(file.read(0, std::min(file.size(), kHeadBytes)));
    return judge(head.view());
  }
};

// How likely it is, from its name, that a file is an item. Only a few `possible` ones in a directory are opened.
enum class Likelihood : std::uint8_t { none, possible, likely };

// Exactly one is set.
struct ItemPlace {
  storage::Directory* directory = nullptr;
  std::optional<storage::File> file{};

  [[nodiscard]] const std::string& location() const { return file ? file->location() : directory->location(); }
};

struct Reading {
  model::Item item;  // Its location, name and status are filled in by the caller.
  model::Health health;
  std::optional<std::string> custom_metadata;  // Redacted JSON.
};

// One way of saving an item, as a directory or as a file. Any thread may call any method.
class Format {
 public:
  virtual ~Format() = default;

  // `directory` is open. Below another item, weak signs do not count.
  virtual Result<bool> is_item(storage::Directory& /*directory*/, bool /*is_below_item*/, Sniffer& /*sniffer*/) const {
    return false;
  }

  // Whether an open directory somewhere below one of this format's items holds nothing but that item's data.
  [[nodiscard]] virtual bool is_item_data(const storage::Directory& /*directory*/) const { return false; }

  [[nodiscard]] virtual Likelihood likelihood(std::string_view /*file_name*/) const { return Likelihood::none; }

  // Asked of files whose likelihood is not `none`, and of a file that the user names.
  [[nodiscard]] virtual bool is_item_file(std::string_view /*file_name*/, std::string_view /*head*/) const {
    return false;
  }

  // Reads all that can be read. `role` is what the item's name says of its leaves.
  virtual Reading read(const ItemPlace& place, std::optional<model::Role> role) = 0;

  // Reads and decodes the item's data. What read() finds wrong is not reported again.
  virtual void check_data(const ItemPlace& place, DataCheck& check) const {
    if (place.file) read_through(*place.file, check);
  }
};

}  // namespace ckptdb::formats
