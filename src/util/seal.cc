#include "util/seal.h"

#include <openssl/evp.h>
#include <openssl/rand.h>

#include <array>
#include <climits>
#include <memory>

namespace ckptdb {
namespace {

// Sealed bytes are a nonce, a tag and the encrypted text.
constexpr int kNonceBytes = 12;
constexpr int kTagBytes = 16;
constexpr std::size_t kSealBytes = kNonceBytes + kTagBytes;

unsigned char* as_octets(std::string& bytes) { return reinterpret_cast<unsigned char*>(bytes.data()); }

// Encrypts or decrypts `bytes` in place.
bool run_cipher(std::string_view secret, std::string& bytes, bool encrypts) {
  const std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)> cipher(EVP_CIPHER_CTX_new(),
                                                                               EVP_CIPHER_CTX_free);
  if (!cipher || bytes.size() < kSealBytes || bytes.size() > INT_MAX) return false;
  unsigned char* tag = as_octets(bytes) + kNonceBytes;
  unsigned char* text = tag + kTagBytes;
  std::array<unsigned char, EVP_MAX_MD_SIZE> key{};
  int length = 0;
  return EVP_Digest(secret.data(), secret.size(), key.data(), nullptr, EVP_sha256(), nullptr) == 1 &&
         EVP_CipherInit_ex(cipher.get(), EVP_aes_256_gcm(), nullptr, key.data(), as_octets(bytes), encrypts ? 1 : 0) ==
             1 &&
         EVP_CipherUpdate(cipher.get(), text, &length, text, static_cast<int>(bytes.size() - kSealBytes)) == 1 &&
         (encrypts || EVP_CIPHER_CTX_ctrl(cipher.get(), EVP_CTRL_GCM_SET_TAG, kTagBytes, tag) == 1) &&
         EVP_CipherFinal_ex(cipher.get(), text + length, &length) == 1 &&
         (!encrypts || EVP_CIPHER_CTX_ctrl(cipher.get(), EVP_CTRL_GCM_GET_TAG, kTagBytes, tag) == 1);
}

}  // namespace

std::optional<std::string> seal(std::string_view secret, std::string_view text) {
  std::string bytes(kSealBytes, '\0');
  bytes += text;
  if (RAND_bytes(as_octets(bytes), kNonceBytes) != 1 || !run_cipher(secret, bytes, true)) return std::nullopt;
  return bytes;
}

std::optional<std::string> unseal(std::string_view secret, std::string_view sealed) {
  std::string bytes(sealed);
  if (!run_cipher(secret, bytes, false)) return std::nullopt;
  return std::move(bytes.erase(0, kSealBytes));
}

}  // namespace ckptdb
