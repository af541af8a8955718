#include "storage/s3/address.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace ckptdb::s3 {
namespace {

struct Partition {
  std::string_view region_prefix;
  std::string_view domain;
  std::string_view dual_stack_domain;
};

// The last one matches every region.
constexpr auto kPartitions = std::to_array<Partition>({
    {"cn-", "amazonaws.com.cn", "api.amazonwebservices.com.cn"},
    {"eusc-", "amazonaws.eu", "api.amazonwebservices.eu"},
    {"us-iso-", "c2s.ic.gov", "api.aws.ic.gov"},
    {"us-isob-", "sc2s.sgov.gov", "api.aws.scloud"},
    {"eu-isoe-", "cloud.adc-e.uk", "api.cloud-aws.adc-e.uk"},
    {"us-isof-", "csp.hci.ic.gov", "api.aws.hci.ic.gov"},
    {"", "amazonaws.com", "api.aws"},
});

}  // namespace

std::string amazon_host(std::string_view service, std::string_view region, HostOptions options) {
  const Partition& partition =
      *std::ranges::find_if(kPartitions, [&](const Partition& one) { return region.starts_with(one.region_prefix); });
  const std::string_view fips = options.fips ? "-fips" : "";
  if (service == "s3") {
    return fmt::format("s3{}{}.{}.{}", fips, options.dual_stack ? ".dualstack" : "", region, partition.domain);
  }
  if (options.dual_stack) return fmt::format("{}{}.{}.{}", service, fips, region, partition.dual_stack_domain);
  // In GovCloud, the ordinary host of STS is the FIPS one.
  return fmt::format("{}{}.{}.{}", service, region.starts_with("us-gov-") ? "" : fips, region, partition.domain);
}

http::Endpoint bucket_endpoint(const std::string& bucket, const std::string& region,
                               const std::optional<http::Endpoint>& custom, std::string_view style,
                               HostOptions options) {
  http::Endpoint endpoint = custom.value_or(http::Endpoint{.authority = amazon_host("s3", region, options)});
  // A wildcard certificate does not cover a name with a dot in it.
  const bool suits_host = bucket.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string::npos;
  if (suits_host && (custom ? style == "virtual" : style != "path")) {
    endpoint.authority = bucket + '.' + endpoint.authority;
  } else {
    endpoint.path += '/' + bucket;
  }
  return endpoint;
}

}  // namespace ckptdb::s3
