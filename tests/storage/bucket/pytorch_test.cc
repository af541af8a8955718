// The requests that PyTorch's files take in a bucket.
#include "scan/scan.h"
#include "storage/bucket/either_bucket.h"
#include "support/files.h"
#include "support/fixtures.h"
#include "support/views.h"

namespace ckptdb::test {
namespace {

class PyTorchInBucket : public EitherBucket {
 protected:
  std::int64_t gets_to_index(const std::string& prefix) {
    const std::int64_t before = bucket->received().gets;
    scan::update_index({.index_file = work / "index.sqlite", .roots = {at(prefix)}});
    return bucket->received().gets - before;
  }

  Lines verdicts() { return rows_of(work / "index.sqlite", "SELECT status, tensor_count FROM checkpoints"); }

  TempDir work;
};

TEST_P(PyTorchInBucket, ALargeFileTakesThreeRequestsAndNoneOnARescan) {
  bucket->put("run/model_100.pt", read_file(fixture("pytorch/large/model.pt")));
  EXPECT_LE(gets_to_index("run"), 3);
  EXPECT_THAT(verdicts(), testing::ElementsAre("complete|900"));
  EXPECT_EQ(gets_to_index("run"), 0);
}

TEST_P(PyTorchInBucket, ADistributedSaveTakesOneRequest) {
  bucket->put_tree("run/step-10", fixture("pytorch/dcp/step-10"));
  EXPECT_EQ(gets_to_index("run"), 1);
  EXPECT_THAT(verdicts(), testing::ElementsAre("complete|25"));
}

CKPTDB_ON_EITHER_BUCKET(PyTorchInBucket);

}  // namespace
}  // namespace ckptdb::test
