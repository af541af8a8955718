#include "mocks/mock_gcs.h"

#include <fmt/format.h>

#include "storage/http/url.h"
#include "util/text.h"

namespace ckptdb::test {
namespace {

std::string json_text(std::string_view text) {
  std::string json;
  append_json_string(json, text);
  return json;
}

}  // namespace

MockGcs::MockGcs() {
  start();
  metadata_server.emplace([this](const HttpRequest& request) {
    if (request.headers.get("metadata-flavor") != "Google") return HttpResponse{403};
    if (request.path != "/computeMetadata/v1/instance/service-accounts/default/token") return HttpResponse{404};
    return token_response();
  });
  environment.set("STORAGE_EMULATOR_HOST", server->url());
  environment.set("GCE_METADATA_HOST", metadata_server->host());
}

void MockGcs::accept(std::string token, int seconds) {
  const std::scoped_lock lock(mutex_);
  token_ = std::move(token);
  token_seconds_ = seconds;
}

HttpResponse MockGcs::token_response() {
  const std::scoped_lock lock(mutex_);
  return {200, fmt::format(R"({{"access_token":"{}","expires_in":{},"token_type":"Bearer"}})", token_, token_seconds_)};
}

HttpResponse MockGcs::error(int status, const std::string& code, const std::string& message) const {
  return {status, fmt::format(R"({{"error":{{"code":{},"message":{},"errors":[{{"reason":"{}"}}]}}}})", status,
                              json_text(message), code)};
}

HttpResponse MockGcs::handle(const HttpRequest& request) {
  const std::string objects = "/storage/v1/b/bucket/o";
  if (!request.path.starts_with(objects)) return error(404, "notFound", "No such bucket");
  const std::string authorization = request.headers.get("authorization");
  if (authorization.empty() && !is_public) return error(401, "required", "Anonymous caller has no access");
  if (!authorization.empty() && authorization != "Bearer " + token_)
    return error(401, "authError", "Invalid Credentials");
  if (request.path == objects) return list(request.query);

  const std::string name = request.path.substr(objects.size() + 1);
  const Stored* object = contains(name, "/") ? nullptr : find(http::decode(name).value_or(""));
  if (object == nullptr) return error(404, "notFound", "No such object");
  const std::string generation = std::to_string(object->generation);
  if (request.query.contains("ifGenerationMatch") && request.query.get("ifGenerationMatch") != generation) {
    return error(412, "conditionNotMet", "The generation does not match");
  }
  if (request.query.get("alt") != "media") return {200, R"({"kind":"storage#object"})"};
  return serve_range(request, *object, {{"x-goog-generation", generation}});
}

HttpResponse MockGcs::list(const Fields& query) const {
  const Selection page = select(query.get("prefix"), query.get("delimiter") == "/", query.get("startOffset"),
                                query.get("pageToken"), query.get("maxResults"));
  // Only the fields that were asked for are sent, and no empty list.
  const auto add = [&](std::vector<std::string>& members, std::string_view name, const std::string& json) {
    if (json == "[]" || json == "\"\"" || (query.contains("fields") && !contains(query.get("fields"), name))) return;
    members.push_back(json_text(name) + ':' + json);
  };
  std::vector<std::string> items;
  for (const auto& [key, object] : page.objects) {
    std::vector<std::string> members;
    add(members, "name", json_text(key));
    add(members, "size", json_text(std::to_string(object->content.size())));
    add(members, "generation", json_text(std::to_string(object->generation)));
    add(members, "timeCreated", json_text(kModified));
    add(members, "updated", json_text("2025-01-01T00:00:00Z"));  // A lifecycle rule has moved it since.
    add(members, "storageClass", json_text(object->storage_class));
    items.push_back('{' + joined(members, ",") + '}');
  }
  std::vector<std::string> prefixes = page.prefixes;
  for (std::string& prefix : prefixes) prefix = json_text(prefix);
  std::vector<std::string> members;
  add(members, "kind", json_text("storage#objects"));
  add(members, "nextPageToken", json_text(page.token));
  add(members, "prefixes", '[' + joined(prefixes, ",") + ']');
  add(members, "items", '[' + joined(items, ",") + ']');
  return {200, '{' + joined(members, ",") + '}'};
}

}  // namespace ckptdb::test
