// A sweep finds every key once, in few more requests than there are pages, with several in flight.

#include <fmt/format.h>

#include <random>

#include "storage/bucket/bucket_source.h"
#include "storage/bucket/either_bucket.h"
#include "storage/bucket/spool.h"

namespace ckptdb::test {
namespace {

class Sweeps : public EitherBucket {
 protected:
  static constexpr int kFiles = 10;

  Sweeps() { bucket->page_size = 20; }

  void put(const std::string& key) {
    bucket->put(key, key);
    expected[key] = std::ssize(key);
  }

  void put_runs(int runs, int steps) {
    for (int run = 0; run < runs; ++run) {
      for (int step = 0; step < steps; ++step) {
        for (int file = 0; file < kFiles; ++file)
          put(fmt::format("lab/vision/run_{}/{}/state/{}", run, step * 100, file));
      }
    }
  }

  void expect_parallel_and_thrifty() {
    bucket->delay = std::chrono::milliseconds(5);
    EXPECT_EQ(sweep(), expected);
    const auto pages = static_cast<std::int64_t>(expected.size() / bucket->page_size);
    EXPECT_LE(bucket->received().lists, pages * 3 / 2 + 20);
    EXPECT_GE(bucket->server->most_in_flight(), 3);
  }

  std::map<std::string, std::int64_t> expected;
};

TEST_P(Sweeps, ASmallBucketTakesOneRequestAPage) {
  put_runs(2, 2);
  EXPECT_EQ(sweep(), expected);
  EXPECT_EQ(bucket->received().lists, 2);
  EXPECT_EQ(bucket->received().gets, 0);
}

TEST_P(Sweeps, OneJobHasOneRequestInFlightOnOneConnection) {
  put_runs(10, 4);
  EXPECT_EQ(sweep({.jobs = 1}), expected);
  EXPECT_EQ(bucket->received().lists, 20);
  EXPECT_EQ(bucket->server->connections(), 1);
}

TEST_P(Sweeps, SplitsAmongManySmallRuns) {
  put_runs(200, 1);
  expect_parallel_and_thrifty();
}

TEST_P(Sweeps, SplitsAmongLargeRuns) {
  put_runs(12, 20);
  expect_parallel_and_thrifty();
}

TEST_P(Sweeps, SplitsWithinOneRun) {
  put_runs(1, 240);
  expect_parallel_and_thrifty();
}

TEST_P(Sweeps, SplitsADirectoryOfFiles) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 2400; ++i) put(fmt::format("state/d/{:016x}", random()));
  expect_parallel_and_thrifty();
}

// Few characters, so that keys fall on and right beside the cuts.
TEST_P(Sweeps, LosesNoKeyOfARandomTree) {
  std::mt19937 random(2);
  const std::array<const char*, 8> pieces = {"/", "/", "0", "1", "a", "-", ".", "é"};
  for (int round = 0; round < 8; ++round) {
    for (int i = 0; i < 80; ++i) {
      std::string key;
      for (std::size_t length = 1 + random() % 6; length > 0; --length) key += pieces[random() % pieces.size()];
      put(key.ends_with('/') ? key + '0' : key);
    }
    bucket->page_size = 2 + round;
    bucket->sends_empty_pages = round % 3 == 0;
    EXPECT_EQ(sweep(), expected);
  }
}

TEST_P(Sweeps, SiblingSweepsShareTheLimitOnRequests) {
  put_runs(8, 12);
  bucket->delay = std::chrono::milliseconds(1);
  const auto source = bucket->open({.jobs = 3});
  std::vector<std::jthread> threads;
  for (int run = 0; run < 8; ++run) {
    threads.emplace_back([&, directory = at(fmt::format("lab/vision/run_{}", run))] {
      const auto walk = source->expect_walk(directory);
      EXPECT_EQ(files_under(*source, directory).size(), 12 * kFiles);
    });
  }
  threads.clear();
  EXPECT_LE(bucket->server->most_in_flight(), 3);
}

TEST_P(Sweeps, PassesOverUnwantedDirectoriesYetCanListThem) {
  for (int i = 0; i < 1000; ++i) put(fmt::format("r/data/{}/{}", i % 2, i));
  for (const char* key : {"r/a/f", "r/data0", "r/z/f"}) put(key);
  const auto source = bucket->open();
  const auto walk = source->expect_walk(bucket->top(), [&](const std::string& where) { return where == at("r/data"); });
  EXPECT_EQ(names_in(source->list(at("r"))), "a/ data/ data0 z/");
  EXPECT_EQ(bucket->received().lists, 2 + 3);  // Three, one a level, confirm that `r/z/f` is the last key.
  EXPECT_EQ(files_under(*source, bucket->top()), expected);
}

TEST_P(Sweeps, DoesNotBelieveAListingThatEndsEarlyAfterAJump) {
  put_runs(12, 6);
  bucket->tamper([is_s3 = GetParam() == "s3"](const HttpRequest& request, HttpResponse& response) {
    const Fields& query = request.query;
    if (query.contains(is_s3 ? "start-after" : "startOffset") && !query.contains("delimiter")) {
      response.body = is_s3 ? "<ListBucketResult><IsTruncated>false</IsTruncated></ListBucketResult>" : "{}";
    }
  });
  EXPECT_EQ(sweep(), expected);
  const auto source = bucket->open({.jobs = 1});
  const auto walk =
      source->expect_walk(bucket->top(), [](const std::string& where) { return where.ends_with("run_0"); });
  EXPECT_EQ(files_under(*source, bucket->top()), expected);
}

TEST_P(Sweeps, EndsWithItsHandle) {
  put("r/a");
  const auto source = bucket->open();
  auto walk = source->expect_walk(at("r"));
  EXPECT_EQ(names_in(source->list(at("r"))), "a");
  put("r/b");
  EXPECT_EQ(names_in(source->list(at("r"))), "a");
  walk = nullptr;
  EXPECT_EQ(names_in(source->list(at("r"))), "a b");
}

CKPTDB_ON_EITHER_BUCKET(Sweeps);

// Walks its directories depth first, as stores that are built on a file system may: `a/` comes before `a-1/`.
class DepthFirstStore : public bucket::Store {
 public:
  Result<bucket::Page> list(const bucket::Query& query) override {
    if (query.delimited && query.prefix.empty()) return bucket::Page{.prefixes = {"a/", "a-1/"}};
    if (query.delimited) return bucket::Page{.objects = {{.key = query.prefix + "f"}}};
    return bucket::Page{.objects = {{.key = "a/f"}, {.key = "a-1/f"}}};
  }
  Result<> read(const bucket::Object& /*object*/, std::int64_t /*offset*/, std::span<char> /*out*/) override {
    return fail(Cause::unsupported, "The files are empty");
  }
  [[nodiscard]] storage::Requests requests() const override { return {}; }
};

TEST(Sweep, GivesWayToDelimitedListingsWhereKeysAreOutOfOrder) {
  const auto source = bucket::open("s3://bucket", std::make_unique<DepthFirstStore>(), {});
  const auto walk = source->expect_walk("s3://bucket");
  EXPECT_THAT(files_under(*source, "s3://bucket"), testing::ElementsAre(testing::Key("a-1/f"), testing::Key("a/f")));
}

// Too many bytes to stay in memory.
std::vector<bucket::Object> bulky_objects() {
  std::vector<bucket::Object> objects(3000);
  for (int i = 0; i < 3000; ++i) {
    objects[i] = {fmt::format("{:04}/{:1000}", i, i), i,         -i, std::to_string(i),
                  i % 2 == 0 ? "GLACIER" : "",        i % 3 == 0};
  }
  return objects;
}

TEST(Spool, GivesBackWhatWasAddedInAnyOrderAndLeavesNoFile) {
  CloudEnvironment environment;
  const TempDir directory;
  environment.set("TMPDIR", directory.path());
  const std::vector<bucket::Object> objects = bulky_objects();
  bucket::Spool spool;
  for (const std::size_t start : {2400, 0, 1200, 1800, 600})
    ASSERT_TRUE(spool.add(std::span(objects).subspan(start, 600)));
  EXPECT_TRUE(fs::is_empty(directory.path()));
  const auto fields = [](const bucket::Object& o) {
    return std::tie(o.key, o.size, o.modified_ns, o.version, o.storage_class, o.archived);
  };
  for (const std::size_t stride : {1, 7, 700}) {
    bucket::Spool::Cursor cursor(spool);
    for (std::size_t i = 0; i < objects.size(); i += stride) {
      ASSERT_TRUE(fields(*cursor.seek(objects[i].key.substr(0, 4)).value()) == fields(objects[i])) << i;
    }
    EXPECT_EQ(cursor.seek("z").value(), nullptr);
  }
}

TEST(Spool, SaysWhereItCouldNotWrite) {
  CloudEnvironment environment;
  const TempDir directory;
  environment.set("TMPDIR", directory / "gone");
  EXPECT_THAT(error_of(bucket::Spool().add(bulky_objects())), AllOf(StartsWith("io"), HasSubstr(directory / "gone")));
}

}  // namespace
}  // namespace ckptdb::test
