#include "storage/http/certificates.h"

#include <gtest/gtest.h>

#include "support/files.h"

namespace ckptdb::test {
namespace {

TEST(HostCertificates, AreFoundWhereEachDistributionKeepsThem) {
  const TempDir host;
  const auto found = [&] {
    const http::Certificates certificates = http::host_certificates(host.path());
    return certificates.bundle + "|" + certificates.directory;
  };
  EXPECT_EQ(found(), "|");
  write_file(host / "etc/ssl/certs/ca-certificates.crt", "");
  EXPECT_EQ(found(), host / "etc/ssl/certs/ca-certificates.crt|");
  write_file(host / "etc/ssl/certs/5ad8a5d6.0", "");
  EXPECT_EQ(found(), "|" + host / "etc/ssl/certs");
  write_file(host / "etc/pki/tls/certs/ca-bundle.crt", "");
  EXPECT_EQ(found(), host / "etc/pki/tls/certs/ca-bundle.crt|");
}

}  // namespace
}  // namespace ckptdb::test
