#pragma once

#include "storage/bucket/store.h"
#include "storage/http/retry.h"

// What ranged reads have in common on every service.
namespace ckptdb::bucket {

// Asks for the bytes that fill `out`, to be written straight there.
http::Request range_request(std::int64_t offset, std::span<char> out);

// Checks the response to a range_request(). A success may still hold the wrong bytes, and some statuses mean that the
// object has changed. `version` is the one that the response names, if any.
http::Attempt check_range(const http::Response& response, const Object& object, std::string_view version,
                          std::int64_t offset, std::size_t length);

// Whether check_range() applies to this response. Other responses are errors in the service's own form.
bool is_about_range(const http::Response& response);

}  // namespace ckptdb::bucket
