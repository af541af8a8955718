#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>

#include "storage/http/certificates.h"

namespace ckptdb::http {

using Headers = std::map<std::string, std::string>;  // Names are in lower case.
using Duration = std::chrono::milliseconds;

struct Request {
  std::string method = "GET";
  std::string url;
  Headers headers;
  std::string body;
  std::span<char> into;        // If set, receives the body of a success, which must fit.
  bool may_compress = false;   // Lets the server compress the body on the way.
  bool is_link_local = false;  // For a metadata server: uses no proxy, and a short timeout, since there may be none.

  bool server_may_start_late = false;  // A refused connection is retried like any other passing fault.

  // Set it to false for a rare request to another server. Each handle keeps one connection, and of two that were used
  // in the same millisecond libcurl may close either, so such a request could cost us the connection to the store.
  bool keeps_connection = true;
};

// Why no complete response arrived.
enum class Fault : std::uint8_t {
  none,
  unreachable,  // No such host, or no connection.
  interrupted,
  stalled,
  too_long,
  permanent,  // Such as a certificate that does not verify.
};

struct Response {
  Fault fault = Fault::none;
  std::string fault_text;
  int status = 0;
  Headers headers;
  std::string body;
  std::size_t length = 0;  // The length of the body, whether it is in `body` or in `into`.

  [[nodiscard]] bool succeeded() const { return fault == Fault::none && status / 100 == 2; }

  // Empty if there is none.
  [[nodiscard]] std::string header(const std::string& name) const;
};

struct ClientOptions {
  std::string ca_bundle;  // Empty for the system's certificates.
  Duration timeout;       // How long to wait for a connection, or on a silent one.
};

// Sends requests from any thread, over connections that it keeps open. It verifies TLS, and follows no redirect, so
// that credentials go only where they were addressed.
class Client {
 public:
  explicit Client(ClientOptions options);

  Response send(const Request& request);

 private:
  class Pool;

  void set_up_connection(void* handle, const Request& request) const;

  const ClientOptions options_;
  Certificates certificates_;
  std::shared_ptr<Pool> pool_;
};

}  // namespace ckptdb::http
