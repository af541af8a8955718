#pragma once

#include <gmock/gmock.h>

#include "mocks/browse.h"
#include "mocks/mock_bucket.h"

namespace ckptdb::test {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

// For what must hold on both services.
class EitherBucket : public testing::TestWithParam<std::string> {
 protected:
  [[nodiscard]] std::string at(const std::string& key) const { return bucket->top() + '/' + key; }

  // Every file, by way of a sweep.
  [[nodiscard]] std::map<std::string, std::int64_t> sweep(const storage::SourceOptions& options = {}) const {
    const auto source = bucket->open(options);
    const auto walk = source->expect_walk(bucket->top());
    return files_under(*source, bucket->top());
  }

  std::unique_ptr<MockBucket> bucket = make_mock_bucket(GetParam());
};

#define CKPTDB_ON_EITHER_BUCKET(Suite) \
  INSTANTIATE_TEST_SUITE_P(Bucket, Suite, testing::Values("s3", "gs"), [](const auto& test) { return test.param; })

}  // namespace ckptdb::test
