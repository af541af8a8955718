#pragma once

#include <future>
#include <string>
#include <string_view>
#include <vector>

#include "util/descriptor.h"

// The files that lie beside an index, and the operations that replace it atomically. Failures throw Fatal.
namespace ckptdb::db {

// Returns text that changes whenever the file does. It is empty if the file does not exist.
std::string stamp_of(const std::string& file);

// Removes a database and its journals. A journal left behind would be played into the next file of that name.
void remove_database(const std::string& file);
void remove_journals(const std::string& file);

// Creates a file that only its owner can read, since an index holds configs that may be private.
void create_file(const std::string& file, std::string_view content = {});

// Gives the new file `to` the mode, group and access list of `from`.
void copy_access(const std::string& from, const std::string& to);

// Flushes the file on another thread, so that the next commit waits less. The result keeps the file open, because
// closing it earlier would drop SQLite's locks. Its get() throws if the flush failed.
[[nodiscard]] std::future<Descriptor> start_flush(const std::string& file);

// Copies into an existing, empty file, and starts to flush it.
[[nodiscard]] std::future<Descriptor> copy_content(int from, const std::string& to);

// Renames `from` over `to`, durably, giving it the owner, mode and access list that `to` had.
void replace_file(const std::string& from, const std::string& to);

// `FILE-damaged`, or else the first of `FILE-damaged-2` and so on that does not exist.
std::string unused_damaged_file_of(const std::string& file);

// Hard-links `from` as `to`, or else copies it by way of `spare`. `to` appears whole or not at all.
void link_or_copy(const std::string& from, const std::string& to, const std::string& spare);

bool is_own_regular_file(const std::string& file);

// The copy that an update writes, and then renames over the index.
inline std::string work_file_of(const std::string& index_file) { return index_file + "-work"; }

// A second copy, which is needed only if users write to the index during an update.
inline std::string spare_file_of(const std::string& index_file) { return index_file + "-spare"; }

// Where --rebuild keeps the index that it replaces. If that name is taken, a number is added.
inline std::string damaged_file_of(const std::string& index_file) { return index_file + "-damaged"; }

inline std::string lock_file_of(const std::string& index_file) { return index_file + "-lock"; }

// What `scrub` has read and not yet published.
inline std::string spool_file_of(const std::string& index_file) { return index_file + "-scrub"; }

// Exists from the start of a shard's scan until a scan succeeds.
inline std::string unfinished_marker_of(const std::string& shard_file) { return shard_file + "-unfinished"; }

// SQLite's journal for a database in its default mode, which is the only mode that ckptdb uses.
inline std::string rollback_journal_of(const std::string& database) { return database + "-journal"; }

// SQLite's journals for a database in any mode.
std::vector<std::string> journals_of(const std::string& database);

// The index and the files that exist beside it while a crawl runs. A crawl does not count them.
std::vector<std::string> files_during_crawl(const std::string& index_file);

// Whether `file` is the index, or a file that an update or SQLite may make beside it.
bool belongs_to_index(const std::string& file, const std::string& index_file);

}  // namespace ckptdb::db
