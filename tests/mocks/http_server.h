#pragma once

#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "util/descriptor.h"

namespace ckptdb::test {

// Names and values, in which what is absent is empty.
struct Fields : std::map<std::string, std::string> {
  using map::map;
  [[nodiscard]] std::string get(const std::string& name) const { return contains(name) ? at(name) : ""; }
};

// Decodes `a=1&b=2`.
Fields parse_form(std::string_view form);

struct HttpRequest {
  std::string method;
  std::string path;  // As sent.
  Fields query;
  Fields headers;  // By lower-case name.
  std::string body;
};

enum class Delivery : std::uint8_t {
  whole,
  reset,    // The connection is reset instead.
  cut,      // It closes halfway through the body.
  stalled,  // It falls silent halfway through the body.
};

struct HttpResponse {
  int status = 200;
  std::string body;
  Fields headers;
  Delivery delivery = Delivery::whole;
};

// An HTTP/1.1 server on a free loopback port. It works on bare sockets so that it can misbehave.
class HttpServer {
 public:
  // Called on many threads at once.
  using Handler = std::function<HttpResponse(const HttpRequest&)>;

  explicit HttpServer(Handler handler);
  ~HttpServer();
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;

  [[nodiscard]] int port() const { return port_; }
  [[nodiscard]] std::string host() const { return "127.0.0.1:" + std::to_string(port_); }
  [[nodiscard]] std::string url() const { return "http://" + host(); }

  [[nodiscard]] std::vector<HttpRequest> requests() const;
  [[nodiscard]] std::size_t connections() const;
  [[nodiscard]] int most_in_flight() const;

  // Drops all connections and refuses new ones. The port stays ours.
  void stop();

 private:
  void accept_connections();
  void serve(int socket);
  HttpResponse answer(const HttpRequest& request);

  const Handler handler_;
  Descriptor listener_;
  Descriptor port_holder_;
  int port_ = 0;
  std::thread acceptor_;
  std::vector<std::thread> servers_;

  mutable std::mutex mutex_;  // Guards all below.
  std::list<Descriptor> sockets_;
  std::size_t connections_ = 0;
  std::vector<HttpRequest> requests_;
  int in_flight_ = 0;
  int most_in_flight_ = 0;
};

}  // namespace ckptdb::test
