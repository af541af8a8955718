#pragma once

#include <functional>
#include <string>

#include "storage/http/client.h"
#include "storage/http/retry.h"

namespace ckptdb::bucket {

// What a store and its sources of credentials send requests with.
class Connection {
 public:
  // Throws Fatal if libcurl is missing or a setting is bad. `ca_bundle` may be empty.
  explicit Connection(std::string ca_bundle = {});

  http::Response send(const http::Request& request) { return client_.send(request); }

  // Retries requests to the store itself.
  Result<> retry(const std::function<http::Attempt()>& attempt) { return retrier_.run(attempt); }

  using Explain = std::function<std::string(const http::Response&)>;

  // The body of a success from a service that hands out credentials, retrying as needed. `explain` may find the
  // service's own words in a failure. A 404 is Cause::missing.
  Result<std::string> fetch(const http::Request& request, const Explain& explain = {});

 private:
  const http::RetryPolicy policy_;
  http::Client client_;
  http::Retrier retrier_;
};

// `HTTP 503`, with what the server said, if anything.
std::string describe_status(const http::Response& response, std::string_view said);

// For a status with no more exact meaning. `top` is the bucket's URL, and `permission` is what the request needs.
Error refusal_or_failure(std::string_view top, int status, bool sent_credentials, std::string_view permission,
                         std::string_view said);

// For a success whose body is not a whole page.
http::AttemptFailure broken_listing();

}  // namespace ckptdb::bucket
