#include "storage/http/url.h"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "util/result.h"
#include "util/text.h"

namespace ckptdb::http {
namespace {

bool is_unreserved(char c) {
  return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '-' || c == '.' || c == '_' ||
         c == '~';
}

std::string percent_encode(std::string_view text, bool keep_slashes) {
  std::string encoded;
  for (const char c : text) {
    if (is_unreserved(c) || (keep_slashes && c == '/')) {
      encoded += c;
    } else {
      encoded += fmt::format("%{:02X}", static_cast<unsigned char>(c));
    }
  }
  return encoded;
}

}  // namespace

std::string encode(std::string_view text) { return percent_encode(text, false); }

std::string encode_path(std::string_view path) { return percent_encode(path, true); }

std::optional<std::string> decode(std::string_view text) {
  std::string decoded;
  decoded.reserve(text.size());
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '%') {
      decoded += text[at] == '+' ? ' ' : text[at];
      continue;
    }
    if (text.size() - at < 3) return std::nullopt;
    const char* digits = text.data() + at + 1;
    unsigned byte = 0;
    if (std::from_chars(digits, digits + 2, byte, 16).ptr != digits + 2) return std::nullopt;
    decoded += static_cast<char>(byte);
    at += 2;
  }
  return decoded;
}

std::string encode(const Parameters& parameters) {
  std::string encoded;
  for (const auto& [name, value] : parameters) {
    encoded += fmt::format("{}{}={}", encoded.empty() ? "" : "&", encode(name), encode(value));
  }
  return encoded;
}

std::string_view Endpoint::host() const {
  const std::size_t end = authority.starts_with('[') ? authority.find(']') + 1 : authority.find(':');
  return std::string_view(authority).substr(0, end);
}

bool Endpoint::is_loopback() const {
  in_addr address{};
  if (::inet_pton(AF_INET, std::string(host()).c_str(), &address) == 1) {
    return ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  }
  return is_one_of(host(), {"localhost", "[::1]"});
}

std::optional<Endpoint> parse_endpoint(std::string_view url) {
  const std::size_t scheme_end = url.find("://");
  const std::string scheme = lowercase(url.substr(0, scheme_end));
  if (scheme_end == std::string_view::npos || !is_one_of(scheme, {"http", "https"})) return std::nullopt;
  url.remove_prefix(scheme_end + 3);
  const std::size_t path_start = std::min(url.find('/'), url.size());
  Endpoint endpoint{scheme == "https", lowercase(url.substr(0, path_start)), std::string(url.substr(path_start))};
  const auto fits = [](char c) { return is_unreserved(c) || c == ':' || c == '[' || c == ']'; };
  if (endpoint.host().empty() || !std::all_of(endpoint.authority.begin(), endpoint.authority.end(), fits)) {
    return std::nullopt;
  }
  // libcurl leaves such a port out of the Host header, and a signature must agree with it.
  if (endpoint.authority.ends_with(endpoint.is_secure ? ":443" : ":80")) {
    endpoint.authority.resize(endpoint.host().size());
  }
  return endpoint;
}

Endpoint base_endpoint(std::string_view url, std::string_view setting) {
  while (url.ends_with('/')) url.remove_suffix(1);
  std::optional<Endpoint> endpoint = parse_endpoint(url);
  if (!endpoint || encode_path(endpoint->path) != endpoint->path) {
    // The value is left out, since it may hold a password.
    throw Fatal(fmt::format("{} must look like https://host:port, with no user, password or query", setting));
  }
  return *std::move(endpoint);
}

}  // namespace ckptdb::http
