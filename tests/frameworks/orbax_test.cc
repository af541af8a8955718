#include "frameworks/layouts_fixture.h"

namespace ckptdb::test {
namespace {

using OrbaxSaves = LayoutsTest;

TEST_F(OrbaxSaves, LosingTheWeightsIsDamageAndLosingTheOptimizerIsNot) {
  for (const char* step : {"1", "2", "3"}) add(step, "items/1");
  fs::remove_all(at("1/opt_state"));
  fs::remove_all(at("2/model"));
  fs::remove_all(at("3/model"));
  fs::create_directory(at("3/model"));
  EXPECT_THAT(scanned("status"), ElementsAre("~/1|complete", "~/2|damaged", "~/3|damaged"));
  EXPECT_THAT(problems(),
              ElementsAre("~/1/opt_state|item_removed", "~/2/model|missing_data", "~/3/model|missing_data"));
}

TEST_F(OrbaxSaves, WeightsUnderAnyNameAreMissed) {
  const auto save_with = [&](const std::string& step, const std::string& kept, const std::string& gone) {
    add(step + "/" + kept, kept == "opt_state" ? "items/1/opt_state" : "items/1/model");
    write_file(at(step + "/_CHECKPOINT_METADATA"), R"({"commit_timestamp_nsecs": 5, "item_handlers": {")" + kept +
                                                       R"(": "PyTreeHandler", ")" + gone + R"(": "PyTreeHandler"}})");
  };
  save_with("1", "opt_state", "agent");
  save_with("2", "params", "train_state");
  save_with("3", "agent", "replay_buffer");
  save_with("4", "critic_params", "actor_params");
  EXPECT_THAT(scanned("status"), ElementsAre("~/1|damaged", "~/2|complete", "~/3|complete", "~/4|damaged"));
}

TEST_F(OrbaxSaves, AV1SaveNeedsItsRecordOrItsCommitFile) {
  for (const char* name : {"a", "b", "c"}) add(name, "v1");
  fs::remove(at("b/_CHECKPOINT_METADATA"));
  fs::remove(at("c/_CHECKPOINT_METADATA"));
  write_file(at("c/commit_success.txt"), "");
  EXPECT_THAT(scanned("status"), ElementsAre("~/a|complete", "~/b|incomplete", "~/c|complete"));
}

TEST_F(OrbaxSaves, SoDoesAV1StepThoughItHasNoMarker) {
  for (const char* step : {"1", "2", "3"}) put(step, "v1-training/4");
  fs::remove(at("2/_CHECKPOINT_METADATA"));
  fs::rename(at("3/_CHECKPOINT_METADATA"), at("3/pytree/_CHECKPOINT_METADATA"));
  EXPECT_THAT(scanned("status"),
              ElementsAre("~/1|complete", "~/2|incomplete", testing::Not(testing::HasSubstr("incomplete"))));
}

TEST_F(OrbaxSaves, PathwaysKeepsArraysBesideTheDatabase) {
  add("whole", "pathways");
  add("broken", "pathways");
  fs::remove_all(at("broken/params.head.kernel"));
  EXPECT_THAT(scanned("status, param_count"), ElementsAre("~/broken|damaged|NULL", "~/whole|complete|30"));
  EXPECT_THAT(rows("SELECT count(stored_bytes) FROM tensors WHERE checkpoint LIKE '%whole'"), ElementsAre("5"));
}

TEST_F(OrbaxSaves, AStepInAFormatThatIsNotReadSaysSo) {
  add("json/1", "json-only/1");
  write_file(at("custom/1/_CHECKPOINT_METADATA"),
             R"({"commit_timestamp_nsecs": 5, "item_handlers": {"a": "my.Handler"}})");
  write_file(at("custom/1/a/tensors.xyz"), "data");
  add("stripped/1/_CHECKPOINT_METADATA", "json-only/1/_CHECKPOINT_METADATA");
  EXPECT_THAT(scanned("status, param_count"),
              ElementsAre("~/custom/1|complete|NULL", "~/json/1|complete|NULL", "~/stripped/1|metadata_only|NULL"));
  EXPECT_THAT(problems(), testing::IsSupersetOf({"~/custom/1|format_not_read", "~/json/1|format_not_read"}));
}

TEST_F(OrbaxSaves, DeletedStepsAreNoLiveRun) {
  add("run", "deleting");
  add("run/_SNAPSHOTS/2", "deleting/2");
  add("moved/2-20260105-100000-123456", "deleting/2");
  add("trash_sorter/2", "deleting/2");
  EXPECT_THAT(scanned("step, step_is_certain"),
              ElementsAre("~/moved/2-20260105-100000-123456|NULL|0", "~/run/2|2|1", "~/run/_SNAPSHOTS/2|2|0",
                          "~/run/trash/1|1|0", "~/trash_sorter/2|2|1"));
  EXPECT_THAT(problems(), ElementsAre("~/moved/2-20260105-100000-123456|in_trash", "~/run/trash/1|in_trash"));
}

TEST(OrbaxInABucket, OnlyCloudStorageNeedsTheCommitFile) {
  const auto codes_at = [](const std::string& step, const Lines& more_files) {
    MemorySource source;
    const std::string from = fixture("layouts/items/1");
    for (const auto& entry : fs::recursive_directory_iterator(from)) {
      if (entry.is_regular_file()) source.files[child_of(step, fs::relative(entry, from).string())] = read_file(entry);
    }
    for (const std::string& name : more_files) source.files[child_of(step, name)] = "";
    const model::Checkpoint read = checkpoint::read_at(source, step, {}).value();
    EXPECT_EQ(status_of(read), "complete");
    return codes_of(read);
  };
  EXPECT_THAT(codes_at("gs://b/run/1", {}), ElementsAre("no_commit_file"));
  EXPECT_THAT(codes_at("gs://b/run/1", {"model/commit_success.txt"}), ElementsAre("no_commit_file"));
  EXPECT_THAT(codes_at("gs://b/run/1", {"commit_success.txt"}), IsEmpty());
  EXPECT_THAT(codes_at("s3://b/run/1", {}), IsEmpty());
}

}  // namespace
}  // namespace ckptdb::test
