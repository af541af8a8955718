#pragma once

#include <optional>
#include <string>

#include "storage/bucket/renewing.h"

namespace ckptdb::s3 {

struct Keys {
  std::string id;  // Empty for anonymous requests.
  std::string secret;
  std::string session_token;
  std::optional<bucket::Moment> expires_at;
};

// Keys from their parts, as any source gives them. Only `id` and `secret` are needed.
Result<Keys> make_keys(std::string id, std::string secret, std::string session_token, std::string_view expiration = {});

// From the JSON of a credential process, or of a container's or an instance's metadata server.
Result<Keys> parse_json_keys(std::string_view json);

}  // namespace ckptdb::s3
