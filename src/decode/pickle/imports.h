#pragma once

#include <set>
#include <string>

#include "decode/pickle/reader.h"
#include "model/imports.h"

namespace ckptdb::pickle {

// docs/limits.md lists this for users.
constexpr std::size_t kMostImports = 4096;

// What loading a file's pickles would import, and which of that is known to run code.
struct FileImports {
  model::Imports all;
  std::set<std::string> runners;  // The names that run commands or code.
  std::string why_unknown;        // A sentence, if the file may import more than `all` has.

  // A loader calls what it meets before it fails, so the names before an error count too.
  void add(const Pickle& pickle);

  // Notes what kept a pickle from being read. A file that is only cut short hides nothing from us.
  void stop_at(const Error& error);

  void mark_unknown(std::string_view why);
};

}  // namespace ckptdb::pickle
