#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "storage/bucket/store.h"
#include "storage/http/client.h"
#include "storage/http/retry.h"

namespace ckptdb::bucket {

// Sends the requests of one store, and those for its credentials.
class Connection {
 public:
  // Throws Fatal if libcurl is missing or a setting is bad. `ca_bundle` may be empty.
  explicit Connection(std::string ca_bundle = {});

  http::Response send(const http::Request& request) { return client_.send(request); }

  // Retries requests to the store itself.
  Result<> retry(const std::function<http::Attempt()>& attempt) { return retrier_.run(attempt); }

  // The response to one attempt if its status is a success, and otherwise how the attempt failed.
  using Answer = tl::expected<http::Response, http::AttemptFailure>;
  using ParsePage = std::optional<Page> (*)(std::string_view body);

  // Fetches one page of a listing, with retries. A body that `parse` refuses is retried too.
  Result<Page> fetch_page(const std::function<Answer()>& attempt, ParsePage parse);

  // What the body of a failed response says.
  struct Explanation {
    std::string message;
    bool is_transient = false;  // Another attempt may succeed, although the status does not say so.
  };
  using Explain = std::function<Explanation(const http::Response&)>;

  // Asks a service that hands out credentials, with retries, and returns the body of its answer. A 404 is
  // Cause::missing.
  Result<std::string> fetch(http::Request request, const Explain& explain = {});

 private:
  const http::RetryPolicy policy_;
  http::Client client_;
  http::Retrier retrier_;
};

// `HTTP 503`, with what the server said, if anything.
std::string describe_status(const http::Response& response, std::string_view said);

// Returns the error for a status that has no more exact meaning. `top` is the bucket's URL, and `permission` is what
// the request needs.
Error refusal_or_failure(std::string_view top, int status, bool sent_credentials, std::string_view permission,
                         std::string_view said);

}  // namespace ckptdb::bucket
