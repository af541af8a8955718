#pragma once

#include <map>
#include <string>

#include "support/files.h"

namespace ckptdb::test {

// While it lives, the process has an empty home directory, has only the cloud and proxy settings made here, and may
// not look for a metadata server. Afterwards the environment is as it was.
class CloudEnvironment {
 public:
  CloudEnvironment();
  ~CloudEnvironment();
  CloudEnvironment(const CloudEnvironment&) = delete;
  CloudEnvironment& operator=(const CloudEnvironment&) = delete;

  // An empty value unsets it.
  void set(const std::string& name, const std::string& value);

  // Writes a file in the home directory, and returns its path.
  std::string write(const std::string& name, std::string_view content);

 private:
  TempDir home_;
  std::map<std::string, std::string> originals_;
};

}  // namespace ckptdb::test
