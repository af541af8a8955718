// What storage/source.h promises, checked on every kind of storage. A new kind adds one name to the list at the end.

#include <gmock/gmock.h>

#include <chrono>
#include <thread>

#include "mocks/browse.h"
#include "mocks/mock_bucket.h"
#include "storage/archive/archive_source.h"
#include "storage/archive/packing.h"
#include "storage/open/open.h"
#include "storage/source.h"
#include "util/text.h"

namespace ckptdb::test {
namespace {

using storage::Kind;
using testing::StartsWith;

std::string bytes_at(const storage::File& file, std::int64_t offset, std::int64_t length) {
  const Result<Buffer> bytes = file.read(offset, length);
  return bytes ? std::string(bytes->view()) : describe(bytes.error());
}

// The kind of storage, and whether a walk has been announced.
class Contract : public testing::TestWithParam<std::tuple<std::string, bool>> {
 protected:
  Contract() {
    if (is_archive()) repack(top());
    if (is_archive() || std::get<0>(GetParam()) == "local") return;
    bucket_ = make_mock_bucket(std::get<0>(GetParam()));
    bucket_->page_size = 3;
  }

  [[nodiscard]] std::string top() const {
    if (is_archive()) return directory_ / ("top." + std::get<0>(GetParam()));
    return bucket_ ? bucket_->top() : directory_.path();
  }
  [[nodiscard]] std::string at(const std::string& path) const { return top() + '/' + path; }

  void put(const std::string& path, const std::string& content = "x") {
    members_[path] = content;
    if (is_archive()) return repack(top());
    bucket_ ? bucket_->put(path, content) : write_file(at(path), content);
  }
  void make_directory(const std::string& path) {
    if (is_archive()) return put(path + '/', "");
    bucket_ ? bucket_->put(path + '/') : static_cast<void>(fs::create_directories(at(path)));
  }
  void remove(const std::string& path) {
    members_.erase(path);
    if (is_archive()) return repack(top());
    bucket_ ? bucket_->remove(path) : static_cast<void>(fs::remove(at(path)));
  }

  // File times are coarse, so a file that is written again at once could keep its time.
  void put_old(const std::string& path, const std::string& content) {
    put(path, content);
    if (!bucket_ && !is_archive())
      fs::last_write_time(at(path),
                          fs::file_time_type::clock::from_sys(std::chrono::system_clock::from_time_t(1'600'000'000)));
  }

  // Puts another file in its place, with the same modification time.
  void replace_old(const std::string& path, const std::string& content) {
    if (is_archive()) {
      members_[path] = content;
      --repackings_;
      repack(top() + ".new");
      return fs::rename(top() + ".new", top());
    }
    put_old(bucket_ ? path : path + ".new", content);
    if (!bucket_) fs::rename(at(path + ".new"), at(path));
  }

  static bool is_archive() { return is_one_of(std::get<0>(GetParam()), {"tar", "tgz", "zip"}); }
  [[nodiscard]] bool is_local() const { return !bucket_; }

  // Opened at first use, when the files are in place.
  storage::Source& source() {
    if (!source_) {
      source_ = storage::open(top());
      if (is_archive()) source_ = archive::with_archives(std::move(source_));
      if (std::get<1>(GetParam())) walk_ = source_->expect_walk(top());
    }
    return *source_;
  }

 private:
  void repack(const std::string& file) {
    write_file(file, packed(members_, std::get<0>(GetParam())));
    fs::last_write_time(file,
                        fs::file_time_type::clock::from_sys(std::chrono::system_clock::from_time_t(++repackings_)));
  }

  TempDir directory_;
  Members members_ = {{"./", ""}};
  int repackings_ = 0;
  std::unique_ptr<MockBucket> bucket_;
  std::unique_ptr<storage::Source> source_;
  std::shared_ptr<void> walk_;
};

TEST_P(Contract, ListsInByteOrderOfNames) {
  for (const char* path : {"b", "a/x", "a-1/x", "a.txt", "a0", "B", "é", "_x/y/z"}) put(path);
  EXPECT_EQ(names_in(source().list(top())), "B _x/ a/ a-1/ a.txt a0 b é");
  EXPECT_EQ(names_in(source().list(at("_x"))), "y/");
}

TEST_P(Contract, KeepsANameApartFromOneThatItBegins) {
  for (const char* path : {"run1/a", "run10/b", "run1-old/c", "run1.json"}) put(path);
  EXPECT_EQ(names_in(source().list(at("run1"))), "a");
  EXPECT_THAT(error_of(source().list(at("run"))), StartsWith("missing"));
  EXPECT_THAT(error_of(source().stat(at("run"))), StartsWith("missing"));
  const std::shared_ptr<void> walk = source().expect_walk(at("run1"));
  EXPECT_EQ(names_in(source().list(at("run1"))), "a");
  EXPECT_EQ(names_in(source().list(at("run10"))), "b");
}

TEST_P(Contract, TellsEmptyFromMissing) {
  make_directory("run/empty");
  EXPECT_EQ(names_in(source().list(at("run"))), "empty/");
  EXPECT_EQ(names_in(source().list(at("run/empty"))), "");
  const Result<storage::Listing> missing = source().list(at("run/gone"));
  ASSERT_THAT(error_of(missing), StartsWith("missing"));
  EXPECT_EQ(missing.error().location, at("run/gone"));
}

TEST_P(Contract, AnEmptyTopIsADirectory) {
  EXPECT_EQ(names_in(source().list(top())), "");
  // An archive can be listed, and is still a file in the directory around it.
  EXPECT_EQ(entry_of(source(), top()).kind, is_archive() ? Kind::file : Kind::directory);
}

TEST_P(Contract, StatAgreesWithTheListing) {
  put("run/file", "12345");
  const storage::Entry file = entry_of(source(), at("run/file"));
  const storage::Listing listing = source().list(at("run")).value();
  ASSERT_EQ(listing.entries.size(), 1);
  EXPECT_EQ(file.name, "file");
  EXPECT_EQ(file.kind, Kind::file);
  EXPECT_EQ(file.size, 5);
  EXPECT_GT(file.modified_ns, 0);
  EXPECT_EQ(file.size, listing.entries[0].size);
  EXPECT_EQ(file.modified_ns, listing.entries[0].modified_ns);
  EXPECT_EQ(entry_of(source(), at("run")).kind, Kind::directory);
  EXPECT_THAT(error_of(source().stat(at("run/file/under"))), StartsWith("missing"));
}

TEST_P(Contract, StatSeesPastManySiblings) {
  for (const char* path : {"a-1", "a-2", "a-3", "a-4", "a/x", "b", "b-1", "b-2", "b-3", "b-4"}) put(path);
  EXPECT_EQ(entry_of(source(), at("a")).kind, Kind::directory);
  EXPECT_EQ(entry_of(source(), at("b")).kind, Kind::file);
}

TEST_P(Contract, ReadsEveryRange) {
  const std::string content("ab\0\xff\n", 5);
  put("file", content);
  const storage::Entry entry = entry_of(source(), at("file"));
  for (std::size_t offset = 0; offset <= content.size(); ++offset) {
    for (std::size_t length = 0; offset + length <= content.size(); ++length) {
      EXPECT_EQ(read_bytes(source(), at("file"), entry, offset, length), content.substr(offset, length));
    }
  }
}

TEST_P(Contract, ReadsEmptyAndLargeFiles) {
  std::string large;
  for (int i = 0; i < 300'000; ++i) large += std::to_string(i);
  put("empty", "");
  put("large", large);
  EXPECT_EQ(read_whole(source(), at("empty")), "");
  EXPECT_TRUE(read_whole(source(), at("large")) == large);
}

TEST_P(Contract, AFileThatIsShortOrGoneHasChanged) {
  put("file", "12345");
  const storage::Entry entry = entry_of(source(), at("file"));
  EXPECT_THAT(read_bytes(source(), at("file"), entry, 3, 3), StartsWith("changed"));
  put("file", "1");
  EXPECT_THAT(read_bytes(source(), at("file"), entry, 0, 5), StartsWith("changed"));
  remove("file");
  EXPECT_THAT(read_bytes(source(), at("file"), entry, 0, 1), StartsWith("changed"));
}

TEST_P(Contract, AFileThatIsRewrittenAtTheSameSizeHasChanged) {
  put_old("file", "12345");
  const storage::Entry entry = entry_of(source(), at("file"));
  const storage::File open = storage::File(source(), at("file"), entry).kept_open().value();
  EXPECT_EQ(bytes_at(open, 0, 5), "12345");
  put("file", "abcde");
  EXPECT_THAT(read_bytes(source(), at("file"), entry, 0, 5), StartsWith("changed"));
  EXPECT_THAT(bytes_at(open, 0, 5), StartsWith("changed"));
}

TEST_P(Contract, AFileThatIsReplacedByOneOfTheSameSizeAndTimeHasChanged) {
  put_old("file", "12345");
  const storage::Entry entry = entry_of(source(), at("file"));
  const storage::File file(source(), at("file"), entry);
  const storage::File opened_before = file.kept_open().value();
  replace_old("file", "abcde");
  EXPECT_THAT(bytes_at(file, 0, 5), StartsWith("changed"));
  EXPECT_THAT(bytes_at(file.kept_open().value(), 0, 5), StartsWith("changed"));
  // On disk the descriptor still holds the listed file, which shows that it was not opened again.
  EXPECT_THAT(bytes_at(opened_before, 0, 5), StartsWith(is_local() ? "12345" : "changed"));
}

TEST_P(Contract, AnOpenFileServesManyRangesToManyThreads) {
  const std::string content = "0123456789";
  put("file", content);
  const storage::Entry entry = entry_of(source(), at("file"));
  const storage::File open = storage::File(source(), at("file"), entry).kept_open().value();
  EXPECT_EQ(open.read(8, 3).error().cause, Cause::truncated);
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int offset = 7; offset >= 0; --offset) EXPECT_EQ(bytes_at(open, offset, 3), content.substr(offset, 3));
    });
  }
}

TEST_P(Contract, NamesSurviveAnyCharacter) {
  const std::vector<std::string> names = {"a b", "a+b",   "a%20b", "100%", "lr=1&x", "<é>",
                                          "q?#", "\"'\\", " ",     "a\nb", "..."};
  for (const std::string& name : names) put(name + '/' + name, name);
  EXPECT_EQ(files_under(source(), top()).size(), names.size());
  for (const std::string& name : names) {
    EXPECT_EQ(names_in(source().list(at(name))), name);
    EXPECT_EQ(read_whole(source(), at(name + '/' + name)), name);
  }
}

TEST_P(Contract, ListAgainSeesWhatIsNew) {
  put("run/a");
  EXPECT_EQ(names_in(source().list(at("run"))), "a");
  put("run/b");
  EXPECT_EQ(names_in(source().list_again(at("run"))), "a b");
}

TEST_P(Contract, ManyThreadsSeeTheSameTree) {
  std::map<std::string, std::int64_t> expected;
  for (int i = 0; i < 60; ++i) {
    const std::string path = "run" + std::to_string(i % 4) + '/' + std::to_string(i % 5) + "/f" + std::to_string(i);
    put(path, std::string(i, 'x'));
    expected[path] = i;
  }
  storage::Source& shared = source();
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      EXPECT_EQ(files_under(shared, top()), expected);
      EXPECT_EQ(read_whole(shared, at("run3/3/f3")), "xxx");
    });
  }
}

INSTANTIATE_TEST_SUITE_P(Storage, Contract,
                         testing::Combine(testing::Values("local", "s3", "gs", "tar", "tgz", "zip"), testing::Bool()),
                         [](const auto& test) {
                           return std::get<0>(test.param) + (std::get<1>(test.param) ? "_walking" : "");
                         });

}  // namespace
}  // namespace ckptdb::test
