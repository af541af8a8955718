#pragma once

#include <map>
#include <memory>
#include <string>

#include "db/sqlite.h"
#include "model/values.h"

namespace ckptdb::db {

// A database of its own that holds readings until they are in the index: beside the index while `scrub` runs, or as
// the file of one shard. It also holds items that were only partly read, so that the next scrub can go on with them.
class ValueSpool {
 public:
  struct Entry {
    std::int64_t stamp = 0;
    std::string reader;
    bool is_whole = false;
    std::int64_t done_bytes = 0;  // Of the tensors that it has.
  };

  // Whether `file` exists and is a spool. Only its header is read.
  static bool is_spool(const std::string& file);

  // Makes the file, with the permissions of `index_file`, if it is absent or empty. Throws Fatal if it is some other
  // file.
  ValueSpool(const std::string& file, const std::string& index_file);

  // By location.
  std::map<std::string, Entry, std::less<>> entries();

  model::ItemValues load(const std::string& location);

  // Adds to what it has of a partly read item. Nothing lasts until commit().
  void add(const model::ItemValues& values, bool is_whole, std::int64_t done_bytes);
  void commit();

  // Forgets the items that the index has by now, and those whose files it no longer has.
  void prune(Connection& index);

 private:
  void begin();
  void remove(std::string_view location);

  std::unique_ptr<Connection> spool_;
  bool has_transaction_ = false;
};

}  // namespace ckptdb::db
