#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace ckptdb::http {

// Percent-encodes all but `A-Za-z0-9-._~`, which is the one spelling that request signatures accept.
std::string encode(std::string_view text);

// Works like encode(), but keeps slashes.
std::string encode_path(std::string_view path);

// Reads `+` as a space too. Returns nothing if an escape is malformed.
std::optional<std::string> decode(std::string_view text);

using Parameters = std::map<std::string, std::string>;

// `a=1&b=2`, sorted by name: a query string or the body of a form.
std::string encode(const Parameters& parameters);

// Where a service is.
struct Endpoint {
  bool is_secure = true;
  std::string authority;  // The host, and the port unless it is the scheme's own.
  std::string path;       // As typed, with its query if it has one.

  [[nodiscard]] std::string_view host() const;
  [[nodiscard]] bool is_loopback() const;
  [[nodiscard]] std::string origin() const { return (is_secure ? "https://" : "http://") + authority; }
  [[nodiscard]] std::string url() const { return origin() + path; }
};

// Returns nothing unless `url` is http or https, with a host and without a user or password.
std::optional<Endpoint> parse_endpoint(std::string_view url);

// Parses a URL that paths will be added to. Throws Fatal, naming `setting`, for a bad one.
Endpoint base_endpoint(std::string_view url, std::string_view setting);

}  // namespace ckptdb::http
