#include "frameworks/layouts_fixture.h"

namespace ckptdb::test {
namespace {

using FlaxFiles = LayoutsTest;

TEST_F(FlaxFiles, AreFoundUnderAnyName) {
  for (const char* name : {"ResNet.ckpt", "agent.bin", "grid_actor", "net.pkl", "odd.xyz", "test.mpack"}) {
    add(name, "flax/weights");
  }
  link("newest", "grid_actor");
  index();
  EXPECT_THAT(rows("SELECT framework, param_count, count(*) FROM checkpoints GROUP BY 1, 2"), ElementsAre("flax|30|6"));
}

TEST_F(FlaxFiles, FewFilesAreOpenedAmongUnrelatedData) {
  for (char first = 'a'; first <= 'z'; ++first) {
    for (const char* rest : {"aa", "bb.dat", "cc.jpg"}) write_file(at(std::string("data/") + first + rest), "data");
  }
  add("data/zz.ckpt", "flax/weights");
  const Lines opened = files_read_by();
  EXPECT_THAT(checkpoints(), ElementsAre("~/data/zz.ckpt"));
  EXPECT_THAT(opened, testing::Each(testing::Not(HasSubstr(".jpg"))));
  EXPECT_THAT(opened, testing::Each(testing::Not(HasSubstr("data/k"))));
  EXPECT_THAT(files_read_by(), IsEmpty());
}

TEST_F(FlaxFiles, AnUnrelatedFileThatMayNotBeReadFailsNoScan) {
  write_file(at("diary"), "private");
  break_call(Call::read, "diary", Cause::denied);
  EXPECT_TRUE(index().saw_everything);
}

TEST_F(FlaxFiles, ShardsAreOneItem) {
  add("whole", "flax-shards");
  add("broken", "flax-shards");
  fs::remove(at("broken/flax_model-00002-of-00002.msgpack"));
  index();
  EXPECT_THAT(rows("SELECT item, status, param_count FROM items ORDER BY 1"),
              ElementsAre("~/broken/flax_model.msgpack.index.json|damaged|NULL",
                          "~/whole/flax_model.msgpack.index.json|complete|30"));
}

}  // namespace
}  // namespace ckptdb::test
