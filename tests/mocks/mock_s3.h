#pragma once

#include <set>

#include "mocks/mock_bucket.h"
#include "storage/s3/keys.h"

namespace ckptdb::test {

// Whether `request` is signed with these keys, for this region and service.
bool is_signed_with(const HttpRequest& request, const s3::Keys& keys, const std::string& region,
                    const std::string& service);

// ListObjectsV2 and GetObject, as Amazon documents them. The environment starts with keys that it accepts.
class MockS3 final : public MockBucket {
 public:
  MockS3();
  ~MockS3() override { server.reset(); }

  [[nodiscard]] std::string top() const override { return "s3://bucket"; }
  [[nodiscard]] HttpResponse error(int status, const std::string& code, const std::string& message) const override;

  // From now on only these are good. Those before have expired.
  void accept(s3::Keys keys);

  enum class Encoding : std::uint8_t { space_as_plus, space_as_percent, none };
  Encoding encoding = Encoding::space_as_plus;
  std::string region = "us-east-1";
  std::set<std::string> restored;  // Keys in cold storage that have a readable copy.
  bool lists_restores = true;      // Stores other than Amazon's may lack RestoreStatus.

 private:
  HttpResponse handle(const HttpRequest& request) override;
  [[nodiscard]] std::optional<HttpResponse> refusal(const HttpRequest& request) const;
  [[nodiscard]] HttpResponse list(const HttpRequest& request) const;
  [[nodiscard]] HttpResponse get(const HttpRequest& request, const std::string& key) const;
  [[nodiscard]] std::string spell(const std::string& key) const;

  s3::Keys keys_;
  std::set<std::string> expired_ids_;
};

}  // namespace ckptdb::test
