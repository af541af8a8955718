#pragma once

#include "storage/bucket/store.h"
#include "storage/http/retry.h"

// What ranged reads have in common on every service.
namespace ckptdb::bucket {

// Asks for the bytes that fill `out`, to be written straight there.
http::Request range_request(std::int64_t offset, std::span<char> out);

// Judges the response to a range_request(), where the status has one meaning everywhere: a success, which may still
// hold the wrong bytes, or a sign that the object has changed. For a success, `version` is the one that the response
// names, if any.
http::Attempt check_range(const http::Response& response, const Object& object, std::string_view version,
                          std::int64_t offset, std::size_t length);

// Whether check_range() is the judge of this response, and not the service's own way with errors.
bool is_about_range(const http::Response& response);

}  // namespace ckptdb::bucket
