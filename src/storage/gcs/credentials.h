#pragma once

#include <optional>
#include <string>

#include "storage/bucket/connection.h"
#include "storage/bucket/renewing.h"

namespace ckptdb::gcs {

struct Token {
  std::string value;
  std::optional<bucket::Moment> expires_at;
};

// Whether an environment variable says where the credentials are.
bool are_credentials_named();

// An access token from Application Default Credentials: the file that GOOGLE_APPLICATION_CREDENTIALS names, else
// gcloud's file, else the metadata server. Without `may_guess_server`, GCE_METADATA_HOST must name it.
Result<Token> find_token(bucket::Connection& connection, bool may_guess_server);

// Whether a universe domain, which may be empty, is that of Google's public cloud.
bool is_public_universe(std::string_view domain);

}  // namespace ckptdb::gcs
