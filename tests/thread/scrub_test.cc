#include "scan/scrub/scrubbing.h"
#include "support/thread_executor.h"

namespace ckptdb::test {
namespace {

using ScrubThreads = Scrubbing;

TEST_F(ScrubThreads, ManyThreadsGiveTheDigestsOfOne) {
  ThreadExecutor executor;
  for (const char* name : {"tiny", "formats", "sharded", "many-chunks"}) put(name, name);
  save_weights("large/1", {{"embed.weight", std::vector<float>(2'500'000, 0.5)}});
  environment.executor = &executor;
  index();
  scrub({.jobs = 16, .executor = &executor});
  EXPECT_GT(digests().size(), 20);
  scrub({.selection = {.again_seconds = 0}, .jobs = 1, .executor = &executor});
  EXPECT_EQ(outcome.published.size(), scrubbed().size());
  EXPECT_EQ(rows("SELECT checkpoint FROM findings WHERE code = 'values_changed'"), Lines{});
}

}  // namespace
}  // namespace ckptdb::test
