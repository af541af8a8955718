// The order of a scrub, its budgets, and its meetings with other programs.
#include <fmt/format.h>

#include <optional>

#include "analysis/values/value_reader.h"
#include "db/connection/lock.h"
#include "scan/scrub/publish.h"
#include "scan/scrub/scrubbing.h"
#include "storage/bucket/either_bucket.h"
#include "support/manual_clock.h"

namespace ckptdb::test {
namespace {

using testing::ElementsAre;
using testing::SizeIs;
using testing::UnorderedElementsAre;

constexpr std::int64_t kTensorBytes = 1024;

class ScrubBudget : public Scrubbing {
 protected:
  ScrubBudget() {
    unsigned seed = 0;
    for (const char* path : {"a/1", "a/2", "a/3", "b/10", "b/20"}) save_weights(path, random_weights(++seed));
    index();
  }

  [[nodiscard]] std::int64_t read_bytes() const {
    std::int64_t bytes = 0;
    for (const scrub::CheckpointOutcome& one : outcome.checkpoints) bytes += one.read_bytes;
    return bytes;
  }

  Lines digests_of_one_scrub() {
    fs::remove(db);
    index();
    scrub();
    return digests();
  }
};

TEST_F(ScrubBudget, ReadsEachRunsLatestFirstAndRepeatsLast) {
  EXPECT_THAT(scrub({.selection = {.scope = at("a"), .only_latest = true}}), ElementsAre("a/3|read"));
  const Lines order = scrub_again();
  ASSERT_THAT(order, SizeIs(5));
  EXPECT_EQ(order[0], "b/20|read");
  EXPECT_THAT(Lines(order.begin() + 1, order.begin() + 3), UnorderedElementsAre("a/2|read", "b/10|read"));
  EXPECT_THAT(Lines(order.begin() + 3, order.end()), ElementsAre("a/1|read", "a/3|read"));
  EXPECT_EQ(scrub({.selection = {.again_seconds = 3600}}), Lines{});
  EXPECT_THAT(names_in(scratch.path()), ElementsAre("archive", "index.sqlite"));
}

TEST_F(ScrubBudget, GoesOnWithinACheckpointAndReadsNothingTwice) {
  scrub({.selection = {.max_bytes = 7 * kTensorBytes + 100}});
  EXPECT_EQ(read_bytes(), 7 * kTensorBytes);
  EXPECT_EQ(scrubbed(), (Lines{"~/a/3", "~/b/20"}));
  for (int tensors_left = 8; tensors_left > 0; --tensors_left) {
    scrub({.selection = {.max_bytes = 1}});
    EXPECT_EQ(read_bytes(), kTensorBytes);
  }
  const Lines piecemeal = digests();
  EXPECT_EQ(piecemeal, digests_of_one_scrub());
}

TEST_F(ScrubBudget, KeepsToTheRateAndStopsInTime) {
  {
    const ManualClock clock;
    scrub({.max_seconds = 4, .bytes_per_second = kTensorBytes, .jobs = 1});
    EXPECT_EQ(read_bytes(), 4 * kTensorBytes);
    EXPECT_THAT(scrubbed(), SizeIs(1));
  }
  scrub();
  EXPECT_EQ(read_bytes(), 11 * kTensorBytes);
  EXPECT_THAT(scrubbed(), SizeIs(5));
}

TEST_F(Scrubbing, AReadingThatIsStoppedBeforeItsLastChecksumCountsAsInterrupted) {
  std::string bytes = read_file(fixture("pytorch/zip/model_100.pt"));
  bytes[bytes.find_first_not_of('Z', bytes.find("serialization_idFB") + 20)] ^= 1;
  write_file(at("model_100.pt"), bytes);
  for (int allowed = 0;; ++allowed) {
    std::atomic<int> asked = 0;
    const analysis::CheckpointRead read = analysis::read_values_at(at("model_100.pt"), at("model_100.pt"), {},
                                                                   {.should_stop = [&] { return ++asked > allowed; }});
    ASSERT_TRUE(read);
    EXPECT_TRUE(read->at(0).was_interrupted || read->at(0).values.fault) << allowed;
    if (asked <= allowed) break;
  }
}

TEST_F(ScrubBudget, SpendsNothingOnACheckpointThatHasGoneOrChanged) {
  fs::remove_all(at("a/3"));
  save_weights("b/20", {});
  scrub({.selection = {.max_bytes = 1}});
  EXPECT_EQ(read_bytes(), kTensorBytes);
}

TEST_F(Scrubbing, FinishesATensorThatTakesLongerThanItsTime) {
  save_weights("1", {{"kernel", std::vector<float>(1 << 20, 1)}});
  index();
  const ManualClock clock;
  EXPECT_THAT(scrub({.max_seconds = 1, .bytes_per_second = 1 << 20, .jobs = 1}), ElementsAre("1|read"));
  EXPECT_THAT(scrubbed(), SizeIs(1));
}

TEST_F(ScrubBudget, ADryRunWritesNothing) {
  const std::string before = read_file(db);
  EXPECT_THAT(scrub({.is_dry_run = true}), SizeIs(5));
  EXPECT_EQ(read_file(db), before);
  EXPECT_THAT(names_in(scratch.path()), SizeIs(2));
}

TEST_F(ScrubBudget, LetsAScanRunAndFilesChangeMeanwhile) {
  const auto meanwhile = [&](const scrub::Plan& /*plan*/) {
    save_weights("a/3", random_weights(9, 8));
    fs::remove_all(at("a/1"));
    index({.full = true});
  };
  EXPECT_THAT(scrub({.on_plan = meanwhile}),
              UnorderedElementsAre("a/1|gone", "a/2|read", "a/3|changed", "b/10|read", "b/20|read"));
  EXPECT_EQ(scrubbed(), (Lines{"~/a/2", "~/b/10", "~/b/20"}));
  EXPECT_EQ(errors(), Lines{});
}

TEST_F(ScrubBudget, AFileThatIsRewrittenWhileItIsReadIsNoRot) {
  class RewritingClock final : public Clock {
   public:
    explicit RewritingClock(std::string file) : file_(std::move(file)), replaced_(replace_clock(*this)) {}
    ~RewritingClock() override { replace_clock(replaced_); }
    RewritingClock(const RewritingClock&) = delete;
    RewritingClock& operator=(const RewritingClock&) = delete;

    // The rate limit sleeps between two reads.
    void sleep_nanoseconds(std::int64_t duration) override {
      if (!has_written_.exchange(true)) write_safetensors(file_, random_weights(9, 30'001));
      skipped_ += duration;
    }
    std::int64_t steady_nanoseconds() override { return skipped_; }

   private:
    std::string file_;
    Clock& replaced_;
    std::atomic<bool> has_written_ = false;
    std::atomic<std::int64_t> skipped_ = 0;
  };
  save_weights("c/1", random_weights(8, 30'000));
  index();
  scrub();
  const RewritingClock clock(at("c/1/model.safetensors"));
  EXPECT_THAT(scrub({.selection = {.scope = at("c"), .again_seconds = 0}, .bytes_per_second = 100'000, .jobs = 1}),
              ElementsAre("c/1|changed"));
  EXPECT_EQ(errors(), Lines{});
}

TEST_F(ScrubBudget, KeepsWhatItCouldNotPublish) {
  std::optional<db::Lock> lock(db);
  scrub();
  EXPECT_TRUE(outcome.busy);
  EXPECT_EQ(scrubbed(), Lines{});
  lock.reset();
  EXPECT_EQ(scrub(), Lines{});
  EXPECT_THAT(scrubbed(), SizeIs(5));
}

TEST_F(ScrubBudget, ShardsAddUpToOneScrub) {
  Lines files;
  std::size_t read = 0;
  for (unsigned shard = 0; shard < 3; ++shard) {
    files.push_back(scratch / std::to_string(shard));
    read += scrub({.selection = {.shard = scan::Shard{shard, 3}}, .output_file = files.back()}).size();
  }
  EXPECT_EQ(read, 5);
  EXPECT_EQ(scrubbed(), Lines{});
  index({.full = true});
  EXPECT_EQ(scrub::publish(db, files, 0).item_count, 5);
  EXPECT_EQ(scrub::publish(db, files, 0).outdated_count, 5);
  const Lines merged = digests();
  EXPECT_EQ(merged, digests_of_one_scrub());
}

using ScrubInBucket = EitherBucket;

TEST_P(ScrubInBucket, GivesTheValuesOfADiskAndSaysWhatItWillFetch) {
  const TempDir work;
  bucket->put_tree("runs/tiny", fixture("cases/tiny"));
  bucket->put_tree("runs/hub", fixture("exports/sharded"));
  copy_tree(fixture("cases/tiny"), work / "runs/tiny");
  copy_tree(fixture("exports/sharded"), work / "runs/hub");
  const std::string index = work / "index.sqlite";
  scan::update_index({.index_file = index, .roots = {at("runs"), work / "runs"}}, {});
  scrub::scrub(
      {.index_file = index, .on_plan = [](const scrub::Plan& plan) { EXPECT_EQ(2 * plan.bucket_bytes, plan.bytes); }});
  const std::string values = "SELECT step, keys, digest FROM tensor_values WHERE item {} LIKE '/%' ORDER BY 1, 2, 3";
  const Lines on_disk = rows_of(index, fmt::format(fmt::runtime(values), ""));
  EXPECT_GT(on_disk.size(), 10);
  EXPECT_EQ(rows_of(index, fmt::format(fmt::runtime(values), "NOT")), on_disk);
}

CKPTDB_ON_EITHER_BUCKET(ScrubInBucket);

}  // namespace
}  // namespace ckptdb::test
