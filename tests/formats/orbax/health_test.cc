#include "support/reading.h"

namespace ckptdb::test {
namespace {

constexpr std::string_view kPointer =
    "version https://git-lfs.github.com/spec/v1\n"
    "oid sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef\nsize 4096\n";

class Tiny : public testing::Test {
 protected:
  InMemory checkpoint{"cases/tiny/1"};
  const model::Checkpoint whole = checkpoint.read();
  const std::string data_file = checkpoint.largest("state/ocdbt.process_0/d/");

  // Whatever is wrong with the data, every shape is still known.
  void expect_damaged(const std::string& code, const std::string& path) {
    const model::Checkpoint read = checkpoint.read();
    EXPECT_EQ(status_of(read), "damaged");
    ASSERT_THAT(codes_of(read), ElementsAre(code));
    EXPECT_EQ(read.health.problems[0].location, "/c/" + path);
    EXPECT_EQ(read.architecture(), whole.architecture());
  }
};

TEST_F(Tiny, IsCompleteAsWritten) {
  EXPECT_EQ(status_of(whole), "complete");
  EXPECT_THAT(codes_of(whole), IsEmpty());
  EXPECT_TRUE(whole.architecture());
  EXPECT_GT(whole.save_seconds.value(), 0);
}

TEST_F(Tiny, MissingDataFile) {
  checkpoint.remove(data_file);
  expect_damaged("missing_data", data_file);
  EXPECT_THAT(checkpoint.read().health.problems[0].message, HasSubstr("params.encoder.kernel"));
}

TEST_F(Tiny, ShortDataFile) {
  checkpoint[data_file].resize(500);
  expect_damaged("truncated_file", data_file);
}

TEST_F(Tiny, LfsPointerForADataFile) {
  checkpoint[data_file] = kPointer;
  expect_damaged("lfs_pointer", data_file);
}

TEST_F(Tiny, LfsPointerForAnyFileThatIsRead) {
  for (const std::string& path :
       {std::string("state/_METADATA"), std::string("state/manifest.ocdbt"), checkpoint.largest("state/d/")}) {
    const std::string original = std::exchange(checkpoint[path], kPointer);
    EXPECT_THAT(codes_of(checkpoint.read()), ElementsAre("lfs_pointer")) << path;
    checkpoint[path] = original;
  }
}

TEST_F(Tiny, ShapesAreSalvagedWithoutTheManifest) {
  checkpoint.remove("state/manifest.ocdbt");
  expect_damaged("missing_data", "state/manifest.ocdbt");
}

TEST_F(Tiny, ShapesAreSalvagedWithoutValidMetadata) {
  checkpoint["state/_METADATA"].resize(100);
  expect_damaged("corrupt_file", "state/_METADATA");
}

TEST_F(Tiny, PastedMetadataBesideAStoreIsDamage) {
  checkpoint["state/_METADATA"].insert(0, "copied from a page\n");
  expect_damaged("pasted_metadata", "state/_METADATA");
}

TEST_F(Tiny, ArraysAloneAreCompleteWithAWarning) {
  checkpoint.remove("state/_METADATA");
  const model::Checkpoint read = checkpoint.read();
  EXPECT_EQ(status_of(read), "complete");
  EXPECT_THAT(codes_of(read), ElementsAre("no_tree_metadata"));
  EXPECT_EQ(read.architecture(), whole.architecture());
}

TEST_F(Tiny, ANullCommitTimeIsUnfinishedAndAnAbsentOneIsNot) {
  checkpoint["_CHECKPOINT_METADATA"] = R"({"commit_timestamp_nsecs": null})";
  EXPECT_EQ(status_of(checkpoint.read()), "incomplete");
  EXPECT_THAT(codes_of(checkpoint.read()), ElementsAre("unfinished_save"));
  checkpoint["_CHECKPOINT_METADATA"] = "{}";
  EXPECT_EQ(status_of(checkpoint.read()), "complete");
}

TEST_F(Tiny, BadUserDataCostsNoTensor) {
  for (const char* path : {"metrics/metrics", "config.json", "_CHECKPOINT_METADATA", "state/_sharding"})
    checkpoint[path] = "{oops";
  const model::Checkpoint read = checkpoint.read();
  EXPECT_EQ(status_of(read), "complete");
  EXPECT_EQ(codes_of(read), std::vector<std::string>(4, "corrupt_file"));
  EXPECT_EQ(read.architecture(), whole.architecture());
}

TEST_F(Tiny, MetricsAreNumbersAtAnyDepthEvenIfWrittenAsText) {
  checkpoint["metrics/metrics"] = R"({"a": {"b": [1, true]}, "loss": "0.25", "note": "7 days", "none": null})";
  std::map<std::string, double> metrics;
  for (const model::Metric& metric : checkpoint.read().metrics) metrics[metric.name] = metric.value;
  EXPECT_EQ(metrics, (std::map<std::string, double>{{"a/b/0", 1}, {"a/b/1", 1}, {"loss", 0.25}}));
}

TEST_F(Tiny, ADeletedItemIsAWarning) {
  checkpoint.remove("metrics");
  EXPECT_EQ(status_of(checkpoint.read()), "complete");
  EXPECT_THAT(codes_of(checkpoint.read()), ElementsAre("item_removed"));
  checkpoint.remove("state");
  EXPECT_EQ(status_of(checkpoint.read()), "metadata_only");
}

// One array of 2 x 2 chunks, as files.
InMemory plain_array(bool stores_every_chunk,
                     const std::string& zarray = R"("shape":[4,4],"chunks":[2,2],"dtype":"<f4")") {
  InMemory item;
  item["_METADATA"] =
      R"({"tree_metadata": {"w": {"key_metadata": [{"key": "w"}], "value_metadata": {"value_type": "np.ndarray"}}},
      "store_array_data_equal_to_fill_value": )" +
      std::string(stores_every_chunk ? "true}" : "false}");
  item["w/.zarray"] = R"({"compressor":null,"filters":null,)" + zarray + "}";
  for (const char* chunk : {"w/0.0", "w/0.1", "w/1.0", "w/1.1"}) item[chunk] = std::string(16, 'x');
  return item;
}

TEST(PlainArrays, OnlyKeysInsideTheGridAreChunks) {
  InMemory item = plain_array(true);
  for (const char* stray : {"w/2.0", "w/0", "w/0.0.0", "w/00.1", "w/0.1.__lock", "w/.DS_Store"}) item[stray] = "stray";
  EXPECT_EQ(item.read().sizes().stored_bytes, 64);
  EXPECT_EQ(status_of(item.read()), "complete");
}

TEST(PlainArrays, AMissingChunkIsLossOnlyIfAllWereStored) {
  for (const bool stores_every_chunk : {true, false}) {
    InMemory item = plain_array(stores_every_chunk);
    item.remove("w/1.0");
    EXPECT_EQ(status_of(item.read()), stores_every_chunk ? "damaged" : "complete");
    EXPECT_THAT(codes_of(item.read()), ElementsAre(stores_every_chunk ? "missing_data" : "chunks_omitted"));
  }
}

TEST(PlainArrays, ShortChunksAndPointersAreFound) {
  InMemory item = plain_array(true);
  item["w/1.0"].pop_back();
  EXPECT_THAT(codes_of(item.read()), ElementsAre("truncated_file"));
  item["w/1.0"] = kPointer;
  EXPECT_THAT(codes_of(item.read()), ElementsAre("lfs_pointer"));
}

TEST(PlainArrays, ACopyWithoutDotfilesIsDamagedNotMetadataOnly) {
  InMemory item = plain_array(true);
  item.remove("w/.zarray");
  EXPECT_EQ(status_of(item.read()), "damaged");
  item.remove("w/");
  EXPECT_EQ(status_of(item.read()), "metadata_only");
}

TEST(PlainArrays, OddMetadata) {
  const auto read = [](const std::string& zarray) { return plain_array(true, zarray).read(); };
  EXPECT_EQ(read(R"("shape":[0,4],"chunks":[1,4],"dtype":">i2")").sizes().logical_bytes, 0);
  const model::Checkpoint text = read(R"("shape":[4,4],"chunks":[2,2],"dtype":"<U5")");
  EXPECT_EQ(text.items.at(0).tree->types.at(0).dtype, "<U5");
  EXPECT_EQ(text.sizes().logical_bytes, std::nullopt);
  for (const char* bad :
       {R"("shape":[4294967296,4294967296],"chunks":[2,2],"dtype":"<f4")", R"("shape":[4,-4],"chunks":[2,2])",
        R"("shape":[4,4],"chunks":[2,0])", R"("shape":[4,4],"chunks":[2])"}) {
    EXPECT_THAT(codes_of(read(bad)), ElementsAre("corrupt_file")) << bad;
    EXPECT_EQ(read(bad).sizes().param_count, std::nullopt) << bad;
  }
}

}  // namespace
}  // namespace ckptdb::test
