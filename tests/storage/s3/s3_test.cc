#include "mocks/mock_s3.h"
#include "scan/scan.h"
#include "storage/bucket/either_bucket.h"
#include "storage/s3/address.h"
#include "storage/s3/profiles.h"
#include "storage/s3/signature.h"
#include "support/fixtures.h"
#include "support/views.h"

namespace ckptdb::test {
namespace {

// The keys, time and signatures are those of the worked examples in Amazon's Signature Version 4 documentation.
TEST(Signature, MatchesThePublishedExamples) {
  const s3::Keys keys{"AKIAIOSFODNN7EXAMPLE", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"};
  const s3::Scope scope{"us-east-1", "s3", bucket::Moment::clock::from_time_t(1'369'353'600)};
  http::Request get{.headers = {{"range", "bytes=0-9"}}};
  s3::address_and_sign(get, {true, "examplebucket.s3.amazonaws.com", "/test.txt"}, {}, keys, scope);
  EXPECT_THAT(get.headers["authorization"],
              HasSubstr("f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41"));
  http::Request list;
  s3::address_and_sign(list, {true, "examplebucket.s3.amazonaws.com"}, {{"prefix", "J"}, {"max-keys", "2"}}, keys,
                       scope);
  EXPECT_THAT(list.headers["authorization"],
              HasSubstr("34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7"));
}

TEST(Address, PutsTheBucketInTheHostOnlyWhereThatWorks) {
  const auto url = [](const char* name, const char* region, const char* custom, const char* style) {
    return s3::bucket_endpoint(name, region, http::parse_endpoint(custom), style).url();
  };
  EXPECT_EQ(url("lab", "eu-west-1", "", ""), "https://lab.s3.eu-west-1.amazonaws.com");
  EXPECT_EQ(url("lab", "cn-north-1", "", ""), "https://lab.s3.cn-north-1.amazonaws.com.cn");
  EXPECT_EQ(url("my.lab", "eu-west-1", "", ""), "https://s3.eu-west-1.amazonaws.com/my.lab");
  EXPECT_EQ(url("lab", "eu-west-1", "", "path"), "https://s3.eu-west-1.amazonaws.com/lab");
  EXPECT_EQ(url("lab", "auto", "http://store.example:9000/s3", ""), "http://store.example:9000/s3/lab");
  EXPECT_EQ(url("lab", "auto", "https://store.example:443", "virtual"), "https://lab.store.example");
}

class S3 : public testing::Test {
 protected:
  MockS3 bucket;
};

TEST_F(S3, ReadsKeysInEachEncoding) {
  bucket.put("a b+c%2F&/d e+f%41", "content");
  for (const auto encoding :
       {MockS3::Encoding::space_as_plus, MockS3::Encoding::space_as_percent, MockS3::Encoding::none}) {
    bucket.encoding = encoding;
    EXPECT_THAT(files_under(*bucket.open(), bucket.top()), testing::ElementsAre(testing::Key("a b+c%2F&/d e+f%41")));
  }
}

TEST_F(S3, LearnsTheRegionOnce) {
  bucket.region = "eu-north-1";
  bucket.put("f", "content");
  EXPECT_EQ(read_whole(*bucket.open(), "s3://bucket/f"), "content");
  EXPECT_EQ(bucket.server->requests().size(), 3);
}

TEST_F(S3, TakesOnlyARegionsNameFromARedirect) {
  const HttpServer elsewhere([](const HttpRequest&) { return HttpResponse(); });
  bucket.region = "eu-north-1";
  std::string told = bucket.region;
  bucket.tamper([&](const HttpRequest&, HttpResponse& response) {
    if (response.status == 400) response = {301, "", {{"x-amz-bucket-region", told}, {"Location", elsewhere.url()}}};
  });
  EXPECT_EQ(names_in(bucket.open()->list(bucket.top())), "");
  told = elsewhere.host() + '/';
  EXPECT_THAT(names_in(bucket.open()->list(bucket.top())), HasSubstr("HTTP 301"));
  EXPECT_EQ(bucket.server->requests().size(), 3);
  EXPECT_EQ(elsewhere.connections(), 0);
}

TEST_F(S3, KnowsWhichObjectsAreArchived) {
  for (const char* name : {"GLACIER", "DEEP_ARCHIVE", "GLACIER_IR", "INTELLIGENT_TIERING"}) bucket.put(name, "x", name);
  bucket.put("thawed", "x", "GLACIER");
  bucket.restored = {"thawed"};
  const auto source = bucket.open();
  const auto is_archived = [&](const std::string& key) {
    return entry_of(*source, "s3://bucket/" + key).detail->archived;
  };
  EXPECT_TRUE(is_archived("GLACIER"));
  EXPECT_TRUE(is_archived("DEEP_ARCHIVE"));
  EXPECT_FALSE(is_archived("GLACIER_IR"));
  EXPECT_FALSE(is_archived("thawed"));
  EXPECT_EQ(read_whole(*source, "s3://bucket/thawed"), "x");
  EXPECT_THAT(read_whole(*source, "s3://bucket/INTELLIGENT_TIERING"), StartsWith("archived"));
}

TEST_F(S3, ARestoredCheckpointIsReadWhereListingsDoNotShowRestores) {
  bucket.lists_restores = false;
  bucket.put("run/checkpoint_2", read_file(fixture("cases/flax-msgpack/checkpoint_2")), "GLACIER");
  const TempDir scratch;
  const auto status_after_scan = [&] {
    scan::update_index({scratch / "db", {bucket.top()}});
    return rows_of(scratch / "db", "SELECT status FROM checkpoints").at(0);
  };
  EXPECT_EQ(status_after_scan(), "unreadable");
  bucket.restored = {"run/checkpoint_2"};
  EXPECT_EQ(status_after_scan(), "complete");
}

TEST_F(S3, HostsFollowThePartitionAndTheOptions) {
  const auto host = [](std::string_view service, std::string_view region) {
    return s3::amazon_host(service, region, s3::Profiles::load()->host_options());
  };
  EXPECT_EQ(host("s3", "eusc-de-east-1"), "s3.eusc-de-east-1.amazonaws.eu");
  EXPECT_EQ(host("sts", "us-isob-east-1"), "sts.us-isob-east-1.sc2s.sgov.gov");
  bucket.environment.set("AWS_USE_FIPS_ENDPOINT", "True");
  EXPECT_EQ(host("s3", "us-gov-west-1"), "s3-fips.us-gov-west-1.amazonaws.com");
  EXPECT_EQ(host("sts", "us-gov-west-1"), "sts.us-gov-west-1.amazonaws.com");
  bucket.environment.write(".aws/config", "[default]\nuse_dualstack_endpoint = true\n");
  EXPECT_EQ(host("s3", "us-east-2"), "s3-fips.dualstack.us-east-2.amazonaws.com");
  EXPECT_EQ(host("sts", "us-east-2"), "sts-fips.us-east-2.api.aws");
}

TEST_F(S3, RetriesATimeoutThatComesAs400) {
  bucket.tamper([&, is_first = true](const HttpRequest&, HttpResponse& response) mutable {
    if (std::exchange(is_first, false)) response = bucket.error(400, "RequestTimeout", "Idle for too long");
  });
  EXPECT_EQ(names_in(bucket.open()->list(bucket.top())), "");
}

TEST_F(S3, FindsTheEndpointAndRegionInAProfile) {
  bucket.region = "eu-north-1";
  const std::string url = bucket.server->url();
  // The file names the mock twice, and the setting that must lose has a path that leads to no bucket.
  bucket.environment.write(".aws/config", "[default]\nservices = ours\nendpoint_url = " + url +
                                              "/wrong\ns3 =\n  region = no\nregion = eu-north-1 # Stockholm\n"
                                              "[services ours]\ns3 =\n  endpoint_url = " +
                                              url + "/\n");
  bucket.environment.set("AWS_ENDPOINT_URL", "");
  // Asked of the settings first, so that a mistake here sends no request to Amazon.
  ASSERT_EQ(s3::Profiles::load()->endpoint("s3").value_or(http::Endpoint()).url(), url);
  EXPECT_EQ(names_in(bucket.open()->list(bucket.top())), "");
  EXPECT_EQ(bucket.server->requests().size(), 1);
}

}  // namespace
}  // namespace ckptdb::test
