#pragma once

#include "mocks/mock_bucket.h"

namespace ckptdb::test {

// `objects.list` and `objects.get` of the Cloud Storage JSON API, as Google documents them. The environment starts
// with a metadata server whose token it accepts.
class MockGcs final : public MockBucket {
 public:
  MockGcs();
  ~MockGcs() override { server.reset(); }

  [[nodiscard]] std::string top() const override { return "gs://bucket"; }
  [[nodiscard]] HttpResponse error(int status, const std::string& code, const std::string& message) const override;

  // From now on only this token is good, and it is the one that token_response() hands out.
  void accept(std::string token, int seconds = 3600);
  HttpResponse token_response();

  std::optional<HttpServer> metadata_server;

 private:
  HttpResponse handle(const HttpRequest& request) override;
  [[nodiscard]] HttpResponse list(const Fields& query) const;

  std::string token_ = "first-token";
  int token_seconds_ = 3600;
};

}  // namespace ckptdb::test
