// What archives cost, and that any range of a compressed member can be read.

#include <fmt/format.h>

#include <random>

#include "scan/scan.h"
#include "storage/archive/archive_source.h"
#include "storage/archive/packing.h"
#include "storage/bucket/either_bucket.h"
#include "storage/open/open.h"
#include "support/files.h"
#include "support/tensor_files.h"
#include "support/views.h"
#include "support/watched_source.h"

namespace ckptdb::test {
namespace {

constexpr std::size_t kOneMiB = std::size_t{1} << 20;

// No two pages are alike, and the text compresses quickly.
std::string numbered_pages(std::size_t bytes) {
  std::string text(bytes, '.');
  for (std::size_t at = 0; at + 16 < bytes; at += 1000) fmt::format_to(&text[at], "{}", at);
  return text;
}

Members run_of_steps(int steps, std::size_t bytes) {
  const std::string json =
      fmt::format(R"({{"a.weight": {{"dtype": "U8", "shape": [{0}], "data_offsets": [0, {0}]}}}})", bytes);
  Members members;
  for (int step = 1; step <= steps; ++step)
    members[fmt::format("run/step_{}.safetensors", step)] = safetensors_header(json) + numbered_pages(bytes);
  return members;
}

class ArchiveObjects : public EitherBucket {
 protected:
  storage::Requests scan() {
    return scan::update_index({.index_file = work_ / "index.sqlite", .roots = {bucket->top()}}).requests.value();
  }
  Lines statuses() { return rows_of(work_ / "index.sqlite", "SELECT status FROM checkpoints"); }

  void put_run(std::string_view kind, std::size_t bytes) {
    bucket->put(fmt::format("old/run.{}", kind), packed(run_of_steps(4, bytes), kind));
  }

 private:
  TempDir work_;
};

TEST_P(ArchiveObjects, ATarTakesAFewGetsForEachMemberAndNoneOnARescan) {
  put_run("tar", 8 * kOneMiB);
  std::atomic<std::size_t> sent = 0;
  bucket->tamper([&](const HttpRequest& /*request*/, HttpResponse& response) { sent += response.body.size(); });
  const storage::Requests first = scan();
  EXPECT_EQ(statuses(), Lines(4, "complete"));
  EXPECT_LE(first.gets, 20);
  EXPECT_LE(first.lists, 4);
  EXPECT_LT(sent, 8 * kOneMiB);
  EXPECT_EQ(scan().gets, 0);
  EXPECT_EQ(statuses(), Lines(4, "complete"));
}

TEST_P(ArchiveObjects, AZipTakesAFewGetsForEachMember) {
  put_run("zip", 2 * kOneMiB);
  EXPECT_LE(scan().gets, 36);
  EXPECT_EQ(statuses(), Lines(4, "complete"));
  EXPECT_EQ(scan().gets, 0);
}

TEST_P(ArchiveObjects, ACompressedTarIsFetchedOnceThoughItExceedsMemory) {
  put_run("tgz", 12 * kOneMiB);
  EXPECT_LE(scan().gets, 3);
  EXPECT_EQ(statuses(), Lines(4, "complete"));
  EXPECT_EQ(scan().gets, 0);
}

CKPTDB_ON_EITHER_BUCKET(ArchiveObjects);

class ArchiveScans : public testing::Test {
 protected:
  scan::Outcome scan() {
    scan::Environment environment;
    environment.open_storage = [&](const std::string& root, const storage::SourceOptions& options) {
      return watched(storage::open(root, options), hooks);
    };
    return scan::update_index({.index_file = work / "index.sqlite", .roots = {work / "root"}, .jobs = 1}, environment);
  }

  TempDir work;
  StorageHooks hooks;
};

TEST_F(ArchiveScans, ShardsOfADataSetCostABoundedNumberOfOpens) {
  const Members samples = {{"0001.jpg", "x"}, {"0001.cls", "1"}};
  const std::string tar = packed(samples, "tar");
  const std::string zip = packed(samples, "zip");
  for (int i = 0; i < 500; ++i) {
    write_file(work / fmt::format("root/a/train-{:06}.tar", i), tar);
    write_file(work / fmt::format("root/b/{:016x}.zip", hash_of(std::to_string(i)).low), zip);
  }
  std::set<std::string> opened;
  hooks.before = [&](Call call, const std::string& location) -> Result<> {
    if (call == Call::read) opened.insert(location);
    return {};
  };
  scan();
  EXPECT_LE(opened.size(), 80);
  opened.clear();
  scan();
  EXPECT_THAT(opened, testing::IsEmpty());
}

TEST_F(ArchiveScans, AFailedReadIsNoDamageAndTheNextScanHealsIt) {
  for (const std::string kind : {"tar", "tgz", "zip"}) {
    for (int failing = 1;; ++failing) {
      fs::remove_all(work / "root");
      fs::remove(work / "index.sqlite");
      write_file(work / fmt::format("root/old-{}/run.{}", failing, kind), packed(run_of_steps(2, 100), kind));
      int reads = 0;
      hooks.before = [&](Call call, const std::string& file) -> Result<> {
        return call == Call::read && ++reads == failing ? Result<>(fail(Cause::io, "The disk failed", file))
                                                        : Result<>();
      };
      scan();
      if (reads < failing) break;
      EXPECT_THAT(rows_of(work / "index.sqlite", "SELECT code FROM problems"), testing::Each("io_error")) << failing;
      scan();
      EXPECT_EQ(rows_of(work / "index.sqlite", "SELECT status FROM checkpoints"), Lines(2, "complete")) << failing;
    }
  }
}

TEST(CompressedMembers, GiveAnyRangeInAnyOrder) {
  const std::string content = numbered_pages(40 * kOneMiB);
  for (const std::string kind : {"tgz", "zip"}) {
    const TempDir work;
    write_file(work / ("a." + kind), packed({{"big", content}}, kind));
    const auto source = archive::with_archives(storage::open(work.path()));
    const std::string member = work / ("a." + kind + "/big");
    const storage::Entry entry = entry_of(*source, member);
    std::seed_seq seed{1};
    std::mt19937 random(seed);
    for (int i = 0; i < 24; ++i) {
      const std::size_t length = 1 + (random() % 300'000);
      const std::size_t offset = i == 0 ? content.size() - length : random() % (content.size() - length);
      EXPECT_TRUE(read_bytes(*source, member, entry, offset, length) == content.substr(offset, length))
          << kind << offset;
    }
  }
}

}  // namespace
}  // namespace ckptdb::test
