#pragma once

#include <string>

#include "util/result.h"

namespace ckptdb::gcs {

struct ServiceAccount {
  std::string email;
  std::string key_id;
  std::string private_key;  // PEM.
};

// A signed JSON Web Token that `token_url` will exchange for an access token that can only read storage.
Result<std::string> sign_assertion(const ServiceAccount& account, const std::string& token_url);

}  // namespace ckptdb::gcs
