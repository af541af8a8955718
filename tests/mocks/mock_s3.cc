#include "mocks/mock_s3.h"

#include <fmt/format.h>

#include <ctime>

#include "storage/s3/signature.h"
#include "util/text.h"

namespace ckptdb::test {
namespace {

std::string replaced(std::string text, std::string_view old_part, std::string_view new_part) {
  for (std::size_t at = 0; (at = text.find(old_part, at)) != std::string::npos; at += new_part.size()) {
    text.replace(at, old_part.size(), new_part);
  }
  return text;
}

std::string xml_text(const std::string& text) { return replaced(replaced(text, "&", "&amp;"), "<", "&lt;"); }

std::string part_after(const std::string& text, std::string_view label, char end) {
  const std::size_t start = text.find(label) + label.size();
  return text.substr(start, text.find(end, start) - start);
}

}  // namespace

// The signer is checked against Amazon's published examples and a real MinIO. This checks what it was given to sign.
bool is_signed_with(const HttpRequest& request, const s3::Keys& keys, const std::string& region,
                    const std::string& service) {
  std::tm time{};
  if (::strptime(request.headers.get("x-amz-date").c_str(), "%Y%m%dT%H%M%SZ", &time) == nullptr) return false;
  const std::string authorization = request.headers.get("authorization");
  const std::string names = part_after(authorization, "SignedHeaders=", ',');
  http::Request expected{.method = request.method, .body = request.body};
  for (const auto& [name, value] : request.headers) {
    if (name.starts_with("x-amz-") || contains(';' + names + ';', ';' + name + ';')) expected.headers[name] = value;
  }
  s3::address_and_sign(expected, {false, request.headers.get("host"), request.path}, request.query, keys,
                       {region, service, bucket::Moment::clock::from_time_t(::timegm(&time))});
  return expected.headers["authorization"] == authorization &&
         request.headers.get("x-amz-security-token") == keys.session_token;
}

MockS3::MockS3() : keys_{"FIRSTKEY", "first-secret"} {
  start();
  environment.set("AWS_ENDPOINT_URL", server->url());
  environment.set("AWS_ACCESS_KEY_ID", keys_.id);
  environment.set("AWS_SECRET_ACCESS_KEY", keys_.secret);
}

void MockS3::accept(s3::Keys keys) {
  const std::scoped_lock lock(mutex_);
  expired_ids_.insert(keys_.id);
  keys_ = std::move(keys);
}

HttpResponse MockS3::error(int status, const std::string& code, const std::string& message) const {
  return {status, fmt::format("<?xml version=\"1.0\"?>\n<Error><Code>{}</Code><Message>{}</Message></Error>", code,
                              xml_text(message))};
}

HttpResponse MockS3::handle(const HttpRequest& request) {
  if (request.path != "/bucket" && !request.path.starts_with("/bucket/")) {
    return error(404, "NoSuchBucket", "No such bucket");
  }
  if (std::optional<HttpResponse> response = refusal(request)) return *response;
  if (is_list(request)) return list(request);
  return get(request, http::decode(request.path.substr(std::string_view("/bucket/").size())).value_or(""));
}

std::optional<HttpResponse> MockS3::refusal(const HttpRequest& request) const {
  const std::string authorization = request.headers.get("authorization");
  if (authorization.empty())
    return is_public ? std::nullopt : std::optional(error(403, "AccessDenied", "Access Denied"));
  if (!contains(authorization, '/' + region + "/s3/")) {
    return HttpResponse{400, "<Error><Code>AuthorizationHeaderMalformed</Code><Region>" + region + "</Region></Error>"};
  }
  const std::string id = part_after(authorization, "Credential=", '/');
  if (id != keys_.id) {
    return expired_ids_.contains(id) ? error(400, "ExpiredToken", "The token has expired")
                                     : error(403, "InvalidAccessKeyId", "No such key ID");
  }
  if (!is_signed_with(request, keys_, region, "s3")) return error(403, "SignatureDoesNotMatch", "Check your key");
  return std::nullopt;
}

std::string MockS3::spell(const std::string& key) const {
  if (encoding == Encoding::none) return xml_text(key);
  return replaced(http::encode_path(key), "%20", encoding == Encoding::space_as_plus ? "+" : "%20");
}

HttpResponse MockS3::list(const HttpRequest& request) const {
  const Fields& query = request.query;
  const Selection page = select(query.get("prefix"), query.get("delimiter") == "/", query.get("start-after") + '\0',
                                query.get("continuation-token"), query.get("max-keys"));
  std::string xml = R"(<?xml version="1.0"?><ListBucketResult xmlns="http://s3.amazonaws.com/doc/2006-03-01/">)";
  xml += fmt::format("<Name>bucket</Name><IsTruncated>{}</IsTruncated>", !page.token.empty());
  if (!page.token.empty()) xml += "<NextContinuationToken>" + xml_text(page.token) + "</NextContinuationToken>";
  const bool tells_restores =
      lists_restores && request.headers.get("x-amz-optional-object-attributes") == "RestoreStatus";
  for (const auto& [key, object] : page.objects) {
    xml += fmt::format(
        "<Contents><Key>{}</Key><LastModified>{}</LastModified><ETag>&quot;{:x}&quot;</ETag><Size>{}</Size>"
        "<StorageClass>{}</StorageClass>{}</Contents>",
        spell(key), kModified, object->generation, object->content.size(), object->storage_class,
        tells_restores && restored.contains(key)
            ? "<RestoreStatus><IsRestoreInProgress>false</IsRestoreInProgress></RestoreStatus>"
            : "");
  }
  for (const std::string& prefix : page.prefixes) {
    xml += "<CommonPrefixes><Prefix>" + spell(prefix) + "</Prefix></CommonPrefixes>";
  }
  if (encoding != Encoding::none) xml += "<EncodingType>url</EncodingType>";
  return {200, xml + "</ListBucketResult>"};
}

HttpResponse MockS3::get(const HttpRequest& request, const std::string& key) const {
  const Stored* object = find(key);
  if (object == nullptr) return error(404, "NoSuchKey", "No such key");
  // The listing does not show which tier holds an INTELLIGENT_TIERING object. Here it is always an archive tier.
  if (is_one_of(object->storage_class, {"GLACIER", "DEEP_ARCHIVE", "INTELLIGENT_TIERING"}) && !restored.contains(key)) {
    return error(403, "InvalidObjectState", "Not valid for the object's storage class");
  }
  const std::string etag = fmt::format("\"{:x}\"", object->generation);
  if (request.headers.contains("if-match") && request.headers.get("if-match") != etag) {
    return error(412, "PreconditionFailed", "If-Match does not hold");
  }
  return serve_range(request, *object, {{"ETag", etag}});
}

}  // namespace ckptdb::test
