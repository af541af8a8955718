#include "storage/bucket/connection.h"

#include <fmt/format.h>

#include "util/environment.h"

namespace ckptdb::bucket {

Connection::Connection(std::string ca_bundle)
    : policy_(http::RetryPolicy::from_environment()),
      client_({.ca_bundle = ca_bundle.empty() ? environment({"CURL_CA_BUNDLE", "SSL_CERT_FILE"}) : std::move(ca_bundle),
               .timeout = policy_.timeout}),
      retrier_(policy_) {}

Result<Page> Connection::fetch_page(const std::function<Answer()>& attempt, ParsePage parse) {
  Page page;
  CKPTDB_TRY(retry([&]() -> http::Attempt {
    Answer answer = attempt();
    if (!answer) return std::move(answer.error());
    std::optional<Page> parsed = parse(answer->body);
    if (!parsed) {
      return http::AttemptFailure{.error = {Cause::io, "The server's listing is cut short, or is not a listing"},
                                  .is_transient = true};
    }
    page = *std::move(parsed);
    return std::nullopt;
  }));
  return page;
}

Result<std::string> Connection::fetch(http::Request request, const Explain& explain) {
  request.keeps_connection = false;
  http::RetryPolicy policy = policy_;
  policy.server_may_start_late = request.server_may_start_late;
  std::string body;
  CKPTDB_TRY(http::Retrier(policy).run([&]() -> http::Attempt {
    http::Response response = send(request);
    if (response.succeeded()) {
      body = std::move(response.body);
      return std::nullopt;
    }
    const Explanation said = explain ? explain(response) : Explanation();
    http::AttemptFailure failure = http::failure_of(
        response, {response.status == 404 ? Cause::missing : Cause::denied, describe_status(response, said.message)});
    failure.is_transient |= said.is_transient;
    return failure;
  }));
  return body;
}

std::string describe_status(const http::Response& response, std::string_view said) {
  if (response.status / 100 == 3) said = "a redirect, which is never followed";
  return fmt::format("HTTP {}{}{}", response.status, said.empty() ? "" : ", ", said);
}

Error refusal_or_failure(std::string_view top, int status, bool sent_credentials, std::string_view permission,
                         std::string_view said) {
  if (status != 401 && status != 403) return {Cause::io, fmt::format("A request to {} failed: {}", top, said)};
  const char* who = sent_credentials ? "the credentials" : "anonymous users";
  return {Cause::denied, fmt::format("{} refuses access: {} need {} ({})", top, who, permission, said)};
}

}  // namespace ckptdb::bucket
