// The bucket code on many threads: sweeps, shared connections, retries and the renewal of credentials.

#include <fmt/format.h>

#include <thread>

#include "storage/bucket/either_bucket.h"
#include "support/archive.h"
#include "support/fixtures.h"
#include "support/thread_executor.h"

namespace ckptdb::test {
namespace {

class BucketThreads : public EitherBucket {
 protected:
  BucketThreads() {
    for (int i = 0; i < 24; ++i) bucket->put_tree(fmt::format("runs/{}/{}", i % 6, i), fixture("cases/tiny/1"));
    bucket->page_size = 10;
    environment.executor = &executor;
  }

  Lines statuses_after_scan() {
    const std::string index = work / "index.sqlite";
    EXPECT_TRUE(
        scan::update_index({.index_file = index, .roots = {at("runs")}, .jobs = 16}, environment).saw_everything);
    return rows_of(index, "SELECT status, count(*) FROM checkpoints GROUP BY 1");
  }

  TempDir work;
  ThreadExecutor executor;
  scan::Environment environment;
};

TEST_P(BucketThreads, AFirstScanAndARescanFindEveryCheckpoint) {
  for (int night = 0; night < 2; ++night) EXPECT_EQ(statuses_after_scan(), Lines{"complete|24"});
}

TEST_P(BucketThreads, RetriesAndRenewalsOnManyThreadsLoseNothing) {
  const HttpResponse expired =
      GetParam() == "s3" ? bucket->error(400, "ExpiredToken", "Too old") : bucket->error(401, "authError", "Too old");
  // Each fault comes only twice, so no request runs out of attempts.
  bucket->tamper([&, expired, seen = 0](const HttpRequest&, HttpResponse& response) mutable {
    ++seen;
    if (seen == 10 || seen == 90) response = bucket->error(503, "SlowDown", "Try later");
    if (seen == 20 || seen == 120) response = expired;
  });
  EXPECT_EQ(statuses_after_scan(), Lines{"complete|24"});
  EXPECT_GT(bucket->server->requests().size(), 120);
}

TEST_P(BucketThreads, ASweepMayBeAbandonedWhileItsPartsAreInFlight) {
  const auto expected = sweep({.jobs = 1});
  const auto source = bucket->open({.jobs = 8});
  for (std::int64_t pages = 0; pages < 16; pages += 3) {
    const std::int64_t before = source->requests()->lists;
    const auto walk = source->expect_walk(bucket->top());
    while (source->requests()->lists < before + pages) std::this_thread::yield();
  }
  const auto walk = source->expect_walk(bucket->top());
  EXPECT_EQ(files_under(*source, bucket->top()), expected);
}

CKPTDB_ON_EITHER_BUCKET(BucketThreads);

}  // namespace
}  // namespace ckptdb::test
