#include "storage/gcs/assertion.h"

#include <fmt/format.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/pem.h>

#include <memory>

#include "util/base64.h"
#include "util/clock.h"
#include "util/text.h"

namespace ckptdb::gcs {
namespace {

constexpr std::int64_t kAssertionSeconds = 3600;  // The most that Google allows.

const unsigned char* as_bytes(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }

std::string json_string(std::string_view text) {
  std::string json;
  append_json_string(json, text);
  return json;
}

Result<std::string> sign_rs256(std::string_view pem, std::string_view message) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> in(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())),
                                                     BIO_free);
  // By default OpenSSL would ask the terminal for an encrypted key's password.
  const auto no_password = [](char* /*out*/, int /*size*/, int /*writing*/, void* /*context*/) { return -1; };
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(
      PEM_read_bio_PrivateKey(in.get(), nullptr, no_password, nullptr), EVP_PKEY_free);
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  std::size_t length = key ? EVP_PKEY_size(key.get()) : 0;
  std::string signature(length, '\0');
  if (!key || !context || EVP_PKEY_base_id(key.get()) != EVP_PKEY_RSA ||
      EVP_DigestSignInit(context.get(), nullptr, EVP_sha256(), nullptr, key.get()) != 1 ||
      EVP_DigestSign(context.get(), reinterpret_cast<unsigned char*>(signature.data()), &length, as_bytes(message),
                     message.size()) != 1) {
    ERR_clear_error();
    return fail(Cause::denied, "private_key is not an RSA key in PEM form");
  }
  signature.resize(length);
  return signature;
}

}  // namespace

Result<std::string> sign_assertion(const ServiceAccount& account, const std::string& token_url) {
  const std::int64_t now = unix_seconds();
  const std::string key_id = account.key_id.empty() ? "" : R"(,"kid":)" + json_string(account.key_id);
  const std::string header = fmt::format(R"({{"alg":"RS256","typ":"JWT"{}}})", key_id);
  const std::string claims = fmt::format(
      R"({{"iss":{},"aud":{},"scope":"https://www.googleapis.com/auth/devstorage.read_only","iat":{},"exp":{}}})",
      json_string(account.email), json_string(token_url), now, now + kAssertionSeconds);
  const std::string message = encode_base64_for_urls(header) + '.' + encode_base64_for_urls(claims);
  return message + '.' + encode_base64_for_urls(CKPTDB_TRY(sign_rs256(account.private_key, message)));
}

}  // namespace ckptdb::gcs
