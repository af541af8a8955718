#include "formats/orbax/expected_store.h"

#include <fmt/format.h>

#include "formats/orbax/item_reader.h"
#include "support/ocdbt_writer.h"
#include "support/reading.h"

namespace ckptdb::test {
namespace {

using ItemFiles = std::map<std::string, std::string>;

// The item at `/item`, in memory.
class StoredItem {
 public:
  explicit StoredItem(const ItemFiles& files) {
    for (const auto& [path, content] : files) source_.files["/item/" + path] = content;
    open_all(directory_);
  }

  storage::Directory& directory() { return directory_; }

  // All that a reading says, as text.
  std::string read(orbax::Shared& shared) {
    const formats::Reading reading = orbax::read_item({.directory = &directory_}, {}, shared);
    std::string text = fmt::format("{} {} {}\n", to_string(reading.health.status), reading.item.format.value_or(""),
                                   reading.item.tree ? short_hex(reading.item.tree->identity) : "");
    for (const model::Problem& problem : reading.health.problems) text += problem.location + problem.message + '\n';
    for (const Amount& bytes : reading.item.stored_bytes) text += fmt::format("{} ", bytes.value_or(-1));
    return text;
  }

 private:
  static void open_all(storage::Directory& directory) {
    ASSERT_TRUE(directory.open());
    for (const auto& below : directory.subdirectories()) open_all(*below);
  }

  MemorySource source_;
  storage::RootContext context_{&source_, "/"};
  storage::Directory directory_{context_, "/item"};
};

// A run whose first two steps have been read.
class EarlierSteps {
 public:
  explicit EarlierSteps(const ItemFiles& files) {
    for (int step = 0; step < 2; ++step) StoredItem(files).read(shared_);
    expected_ = shared_.stores.find(hash_of(files.at("_METADATA")));
  }

  bool expects(const ItemFiles& files) {
    StoredItem item(files);
    model::Health health;
    return orbax::read_array_store(item.directory(), health, expected_.get()).as_expected.has_value();
  }

  // Returns the reading, after checking that the earlier steps made no difference to it.
  std::string read(const ItemFiles& files) {
    orbax::Shared unshared;
    std::string alone = StoredItem(files).read(unshared);
    EXPECT_EQ(StoredItem(files).read(shared_), alone);
    return alone;
  }

 private:
  orbax::Shared shared_;
  std::shared_ptr<const orbax::ExpectedStore> expected_;
};

ItemFiles files_under(const fs::path& item) {
  ItemFiles files;
  for (const auto& entry : fs::recursive_directory_iterator(item)) {
    if (entry.is_regular_file()) files[entry.path().lexically_relative(item)] = read_file(entry);
  }
  return files;
}

using NodeEntries = std::map<std::string, OcdbtValue>;

constexpr std::string_view kZarray = R"({"chunks":[2],"compressor":{"id":"zstd"},"dtype":"<f4","shape":[24]})";

// Twelve chunks, so that `10` sorts before `2`. Every other one is in a data file of 100 bytes.
NodeEntries whole_entries() {
  NodeEntries entries;
  for (const std::string array : {"params.block_0.w/", "params.block_1.w/"}) {
    entries[array + ".zarray"] = {std::string(kZarray)};
    for (std::uint64_t chunk = 0; chunk < 12; ++chunk) {
      entries[array + std::to_string(chunk)] = chunk % 2 == 0 ? OcdbtValue{"abc"} : OcdbtValue{"", 5, 8 * chunk};
    }
  }
  return entries;
}

ItemFiles item_with_node(const std::string& node, std::size_t key_count) {
  ItemFiles files = synthetic_item(2, 1, 1);
  files["d/nodes"] = node;
  files["d/data"] = std::string(100, 'x');
  files["manifest.ocdbt"] = manifest("d/nodes", {0, node.size()}, 0, key_count);
  return files;
}

ItemFiles item_with(const NodeEntries& entries) { return item_with_node(leaf_node(entries), entries.size()); }

TEST(ExpectedStore, HoldsForWhatOrbaxWroteAndChangesNoReading) {
  std::map<std::string, int> expected_by_format;
  for (const auto& entry : fs::recursive_directory_iterator(fixture("cases"))) {
    const fs::path item = entry.path().parent_path();
    if (entry.path().filename() != "manifest.ocdbt" || !fs::exists(item / "_METADATA")) continue;
    SCOPED_TRACE(item);
    const ItemFiles files = files_under(item);
    EarlierSteps run(files);
    const std::string reading = run.read(files);
    if (run.expects(files)) ++expected_by_format[reading.substr(0, reading.rfind(' ', reading.find('\n')))];
  }
  EXPECT_THAT(expected_by_format,
              ElementsAre(testing::Key("complete ocdbt+zarr2"), testing::Key("complete ocdbt+zarr3")));
}

TEST(ExpectedStore, HidesNoLostOrShortFile) {
  const ItemFiles whole = files_under(fixture("cases/tiny/1/state"));
  EarlierSteps run(whole);
  ASSERT_TRUE(run.expects(whole));
  int damaged = 0;
  for (const auto& [path, content] : whole) {
    SCOPED_TRACE(path);
    ItemFiles files = whole;
    files[path].resize(content.size() / 2);
    damaged += static_cast<int>(run.read(files).starts_with("damaged"));
    files.erase(path);
    damaged += static_cast<int>(run.read(files).starts_with("damaged"));
  }
  EXPECT_GE(damaged, 7);
}

TEST(ExpectedStore, TakesEachStepsOwnSizes) {
  EarlierSteps run(item_with(whole_entries()));
  NodeEntries entries = whole_entries();
  entries["params.block_0.w/10"] = {"", 50, 50};
  entries["params.block_1.w/1"] = {"a"};
  EXPECT_TRUE(run.expects(item_with(entries)));
  EXPECT_THAT(run.read(item_with(entries)), testing::EndsWith("\n95 44 "));
}

TEST(ExpectedStore, NoticesEachKindOfDifference) {
  EarlierSteps run(item_with(whole_entries()));
  const auto read_with = [&](const std::string& name, const std::optional<OcdbtValue>& value) {
    NodeEntries entries = whole_entries();
    entries.erase("params.block_1.w/" + name);
    if (value) entries["params.block_1.w/" + name] = *value;
    EXPECT_FALSE(run.expects(item_with(entries))) << name;
    return run.read(item_with(entries));
  };
  EXPECT_THAT(read_with("7", std::nullopt), HasSubstr("Chunks are missing"));
  EXPECT_THAT(read_with("7", OcdbtValue{""}), HasSubstr("A chunk is cut short"));
  EXPECT_THAT(read_with("7", OcdbtValue{"", 5, 96}), HasSubstr("The file has 100 bytes"));
  EXPECT_THAT(read_with("12", OcdbtValue{"no chunk"}), testing::EndsWith("\n48 48 "));
  std::string longer(kZarray);
  longer.replace(longer.find("24"), 2, "26");
  EXPECT_THAT(read_with(".zarray", OcdbtValue{longer}), HasSubstr("Chunks are missing"));
}

TEST(ExpectedStore, KnowsTheLengthOfUncompressedChunks) {
  NodeEntries entries;
  for (const std::string array : {"params.block_0.w/", "params.block_1.w/"}) {
    entries[array + ".zarray"] = {R"({"chunks":[2],"compressor":null,"filters":null,"dtype":"<f4","shape":[2]})"};
    entries[array + "0"] = {"12345678"};
  }
  EarlierSteps run(item_with(entries));
  ASSERT_TRUE(run.expects(item_with(entries)));
  entries["params.block_1.w/0"] = {"1234567"};
  EXPECT_THAT(run.read(item_with(entries)), HasSubstr("A chunk is cut short"));
}

TEST(ExpectedStore, ChangesNoReadingWhicheverByteOfTheNodeChanges) {
  const NodeEntries entries = whole_entries();
  const std::string node = leaf_node(entries);
  EarlierSteps run(item_with(entries));
  int still_expected = 0;
  for (std::size_t at = 0; at < node.size(); ++at) {
    for (const int bit : {0x01, 0x40, 0x80}) {
      SCOPED_TRACE(fmt::format("byte {}, bit {}", at, bit));
      std::string changed = node;
      changed[at] = static_cast<char>(changed[at] ^ bit);
      const ItemFiles files = item_with_node(with_envelope_repaired(changed), entries.size());
      run.read(files);
      still_expected += static_cast<int>(run.expects(files));
    }
  }
  EXPECT_GT(still_expected, 0);
}

}  // namespace
}  // namespace ckptdb::test
