#pragma once

#include <optional>
#include <string>

#include "storage/http/url.h"

namespace ckptdb::s3 {

// Where a bucket's requests go. A key's path is the result's, then a slash, then the key.
// `custom` is the user's endpoint, if any, and `style` is the profile's `addressing_style`.
http::Endpoint bucket_endpoint(const std::string& bucket, const std::string& region,
                               const std::optional<http::Endpoint>& custom, std::string_view style);

}  // namespace ckptdb::s3
