#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "storage/bucket/store.h"
#include "storage/s3/keys.h"

// The XML that S3 and STS answer with.
namespace ckptdb::s3 {

// Nothing unless `xml` is a whole ListObjectsV2 result.
std::optional<bucket::Page> parse_page(std::string_view xml);

// Each is empty where the response does not say.
struct S3Error {
  std::string code;
  std::string message;
  std::string region;

  // The code and message, fit to be shown.
  [[nodiscard]] std::string quote(const Keys& keys) const;

  // Amazon sends these with status 400, and expects another attempt.
  [[nodiscard]] bool is_transient() const;
};
S3Error parse_s3_error(std::string_view xml);

// From the result of AssumeRole or AssumeRoleWithWebIdentity.
Result<Keys> parse_role_keys(std::string_view xml);

// An ETag without its quotes, or the mark of a weak one.
std::string bare_etag(std::string_view etag);

}  // namespace ckptdb::s3
