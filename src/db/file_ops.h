#pragma once

#include <future>
#include <string>

#include "util/descriptor.h"

// What it takes to replace a file without anyone noticing. Failures throw Fatal.
namespace ckptdb::db {

// Changes whenever the file does. Empty if there is none.
std::string stamp_of(const std::string& file);

// Removes a database and its journals. A journal left behind would be played into the next file of that name.
void remove_database(const std::string& file);
void remove_journals(const std::string& file);

// A new, empty file. A private one only its owner can read.
void create_file(const std::string& file, bool is_private);

// Copies into an existing, empty file, which another thread then writes out, so that the last commit has little to wait
// for. The result keeps the file open: closing it earlier would drop SQLite's locks.
[[nodiscard]] std::future<Descriptor> copy_content(int from, const std::string& to);

// Renames `from` over `to`, durably, giving it the owner, mode and access list that `to` had.
void replace_file(const std::string& from, const std::string& to);

// A regular file that this user made.
bool is_ours(const std::string& file);

}  // namespace ckptdb::db
