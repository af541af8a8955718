#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

#include "util/result.h"

namespace ckptdb::bucket {

// Reads a credentials or token file. The error is Cause::missing if no such file can be seen.
Result<std::string> read_secret_file(const std::string& path);

// `name` in the user's home directory. Empty if there is no such directory.
std::string in_home(std::string_view name);

// Turns a server's message into one short line, in which none of `secrets` appears.
std::string quote_server(std::string_view said, std::initializer_list<std::string_view> secrets = {});

// Makes any failure to get credentials Cause::denied, since it says nothing about the data, and names their origin.
template <typename T>
Result<T> credentials_from(std::string_view origin, Result<T> result) {
  if (result) return result;
  return fail(Cause::denied, std::string(origin) + ": " + result.error().message);
}

}  // namespace ckptdb::bucket
