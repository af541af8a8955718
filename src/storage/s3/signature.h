#pragma once

#include <string>

#include "storage/http/client.h"
#include "storage/http/url.h"
#include "storage/s3/keys.h"

namespace ckptdb::s3 {

// The region, service and time for which a signature is valid.
struct Scope {
  std::string region;
  std::string service;
  bucket::Moment time = bucket::current_moment();
};

// Points `request` at `target`, whose path is already encoded, and signs it with AWS Signature Version 4.
void address_and_sign(http::Request& request, const http::Endpoint& target, const http::Parameters& query,
                      const Keys& keys, const Scope& scope);

}  // namespace ckptdb::s3
