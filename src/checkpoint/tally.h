#pragma once

#include <map>
#include <string>
#include <vector>

#include "checkpoint/layout.h"

namespace ckptdb::checkpoint {

// What listings alone say of a set of files.
class Tally {
 public:
  // The directory's own entries, not its subdirectories'.
  void add(const storage::Directory& directory, const Layout& layout);
  void add(const storage::Entry& file);

  // Makes the fingerprint depend on `fact` too.
  void add_fact(std::string_view fact) { sum_ += hash_of(fact); }

  [[nodiscard]] model::Fingerprint fingerprint() const { return static_cast<model::Fingerprint>(sum_.low); }

  // The class that holds the most bytes.
  [[nodiscard]] std::optional<std::string> storage_class() const;

  model::FileTotals files;
  std::vector<model::Link> links;
  std::optional<Error> archived;  // For the first object that is.
  std::int64_t newest_modified_ns = 0;
  std::int64_t newest_changed_ns = 0;

 private:
  Hash sum_;
  Hasher hasher_;
  std::map<std::string, std::int64_t> bytes_by_class_;
};

model::Fingerprint fingerprint_of(const storage::Entry& file);

}  // namespace ckptdb::checkpoint
