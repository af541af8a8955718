#pragma once

#include <string>

#include "storage/bucket/connection.h"
#include "storage/s3/keys.h"
#include "storage/s3/profiles.h"

// Temporary keys, from the services that hand them out.
namespace ckptdb::s3 {

struct Role {
  std::string arn;
  std::string session_name;  // May be empty, as may the rest.
  std::string external_id;
  std::string seconds;
};

class Roles {
 public:
  // Throws Fatal for a bad setting.
  Roles(bucket::Connection& connection, const Profiles& profiles);

  Result<Keys> assume(const Role& role, const Keys& source_keys);

  // The token file is read each time, since Kubernetes replaces it.
  Result<Keys> assume_with_web_identity(const Role& role, const std::string& token_file);

  static bool is_in_container();
  Result<Keys> of_container();

  Result<Keys> of_instance();

 private:
  Result<Keys> ask_sts(const Role& role, http::Parameters form, const Keys& keys);

  // Empty if the server is to be asked without one.
  Result<std::string> metadata_token();

  bucket::Connection& connection_;
  std::string region_;
  http::Endpoint sts_;
  http::Endpoint instance_metadata_;
  bool may_ask_instance_;
  bool needs_metadata_token_;
};

}  // namespace ckptdb::s3
