#pragma once

#include <string>

namespace ckptdb::http {

// Where trusted certificates are. At most one of the two is set.
struct Certificates {
  std::string bundle;
  std::string directory;
};

// Finds those of the host, under `root`. A libcurl from a wheel or from conda-forge knows only where it was built.
Certificates host_certificates(const std::string& root = "");

}  // namespace ckptdb::http
