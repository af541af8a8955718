#pragma once

#include <optional>
#include <string>

#include "storage/http/url.h"

namespace ckptdb::s3 {

struct HostOptions {
  bool fips = false;
  bool dual_stack = false;  // The host also has IPv6 addresses.
};

// The host of the service `s3` or `sts`, such as `s3.eu-west-1.amazonaws.com`.
std::string amazon_host(std::string_view service, std::string_view region, HostOptions options);

// Where a bucket's requests go. A key's path is the result's, then a slash, then the key.
// `custom` is the user's endpoint, if any, and `style` is the profile's `addressing_style`.
http::Endpoint bucket_endpoint(const std::string& bucket, const std::string& region,
                               const std::optional<http::Endpoint>& custom, std::string_view style,
                               HostOptions options = {});

}  // namespace ckptdb::s3
