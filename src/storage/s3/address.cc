#include "storage/s3/address.h"

#include "storage/s3/profiles.h"

namespace ckptdb::s3 {

http::Endpoint bucket_endpoint(const std::string& bucket, const std::string& region,
                               const std::optional<http::Endpoint>& custom, std::string_view style) {
  http::Endpoint endpoint = custom.value_or(http::Endpoint{.authority = amazon_host("s3", region)});
  // A wildcard certificate does not cover a name with a dot in it.
  const bool suits_host = bucket.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string::npos;
  if (suits_host && (custom ? style == "virtual" : style != "path")) {
    endpoint.authority = bucket + '.' + endpoint.authority;
  } else {
    endpoint.path += '/' + bucket;
  }
  return endpoint;
}

}  // namespace ckptdb::s3
