#include "storage/s3/signature.h"

#include <fmt/format.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>

#include <array>
#include <ctime>

#include "util/text.h"

namespace ckptdb::s3 {
namespace {

using Digest = std::array<unsigned char, 32>;

std::string bytes_of(const Digest& digest) { return {digest.begin(), digest.end()}; }

std::string sha256(std::string_view text) {
  Digest digest{};
  EVP_Digest(text.data(), text.size(), digest.data(), nullptr, EVP_sha256(), nullptr);
  return bytes_of(digest);
}

std::string hmac(std::string_view key, std::string_view text) {
  Digest digest{};
  HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), reinterpret_cast<const unsigned char*>(text.data()),
       text.size(), digest.data(), nullptr);
  return bytes_of(digest);
}

std::string hex(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (const unsigned char byte : bytes) text += {kDigits[byte >> 4U], kDigits[byte & 15U]};
  return text;
}

std::string compact_time(bucket::Moment moment) {
  const std::time_t seconds = bucket::Moment::clock::to_time_t(moment);
  std::tm parts{};
  ::gmtime_r(&seconds, &parts);
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%Y%m%dT%H%M%SZ", &parts)};
}

}  // namespace

void address_and_sign(http::Request& request, const http::Endpoint& target, const http::Parameters& query,
                      const Keys& keys, const Scope& scope) {
  const std::string path = target.path.empty() ? "/" : target.path;
  const std::string query_text = http::encode(query);
  request.url = target.origin() + path + (query.empty() ? "" : "?") + query_text;
  if (keys.id.empty()) return;

  const std::string time = compact_time(scope.time);
  const std::string body_hash = hex(sha256(request.body));
  request.headers["host"] = target.authority;
  request.headers["x-amz-date"] = time;
  request.headers["x-amz-content-sha256"] = body_hash;
  if (!keys.session_token.empty()) request.headers["x-amz-security-token"] = keys.session_token;

  std::string header_lines;
  std::string header_names;
  for (const auto& [name, value] : request.headers) {
    header_lines += fmt::format("{}:{}\n", name, value);
    header_names += (header_names.empty() ? "" : ";") + name;
  }
  const std::string canonical =
      fmt::format("{}\n{}\n{}\n{}\n{}\n{}", request.method, path, query_text, header_lines, header_names, body_hash);

  const std::array<std::string, 4> steps = {time.substr(0, 8), scope.region, scope.service, "aws4_request"};
  std::string key = "AWS4" + keys.secret;
  for (const std::string& step : steps) key = hmac(key, step);
  const std::string to_sign =
      fmt::format("AWS4-HMAC-SHA256\n{}\n{}\n{}", time, joined(steps, "/"), hex(sha256(canonical)));
  request.headers["authorization"] = fmt::format("AWS4-HMAC-SHA256 Credential={}/{}, SignedHeaders={}, Signature={}",
                                                 keys.id, joined(steps, "/"), header_names, hex(hmac(key, to_sign)));
}

}  // namespace ckptdb::s3
