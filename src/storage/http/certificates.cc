#include "storage/http/certificates.h"

#include <unistd.h>

#include <filesystem>

namespace ckptdb::http {
namespace {

bool has_hashed_names(const std::string& directory) {
  std::error_code unreadable;
  for (std::filesystem::directory_iterator file(directory, unreadable), end; file != end; file.increment(unreadable)) {
    if (file->path().extension() == ".0") return true;
  }
  return false;
}

}  // namespace

Certificates host_certificates(const std::string& root) {
  const auto is_readable = [&](const char* path) { return ::access((root + path).c_str(), R_OK) == 0; };
  // On RHEL and its kin, the directory holds only what someone put there by hand.
  for (const char* bundle : {"/etc/pki/tls/certs/ca-bundle.crt", "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem"}) {
    if (is_readable(bundle)) return {.bundle = root + bundle};
  }
  // OpenSSL reads only the files that it needs from a directory, while it parses a whole bundle for each connection.
  if (std::string directory = root + "/etc/ssl/certs"; has_hashed_names(directory)) return {.directory = directory};
  for (const char* bundle : {"/etc/ssl/certs/ca-certificates.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (is_readable(bundle)) return {.bundle = root + bundle};
  }
  return {};
}

}  // namespace ckptdb::http
