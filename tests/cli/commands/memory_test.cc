#include <dlfcn.h>
#include <fmt/format.h>
#include <sys/resource.h>

#include "cli/index_fixture.h"
#include "util/limits.h"

namespace ckptdb::test {
namespace {

class Memory : public IndexProgram {
 protected:
  int index_within(std::size_t mebibytes, const std::string& jobs, int resource = RLIMIT_DATA) {
    // A sanitizer maps terabytes for itself, so under one there is no cap.
    const bool is_sanitized = ::dlsym(RTLD_DEFAULT, "__sanitizer_print_stack_trace") != nullptr;
    const rlimit limit{mebibytes * limits::kMiB, mebibytes * limits::kMiB};
    const Finished run = run_index({"--jobs", jobs}, [&] {
      if (!is_sanitized) ::setrlimit(resource, &limit);
    });
    EXPECT_EQ(rows("SELECT location FROM problems WHERE instr(message, 'memory')"), Lines{});
    return run.exit_code;
  }
};

TEST_F(Memory, ATreeOfAHundredThousandLeavesIsIndexed) {
  std::string json = R"({"tree_metadata":{)";
  for (int leaf = 0; leaf < 100'000; ++leaf) {
    json += fmt::format(R"json("('w{0}',)":{{"key_metadata":[{{"key":"w{0}","key_type":2}}],)json"
                        R"("value_metadata":{{"value_type":"jax.Array","write_shape":[2,3]}}}},)",
                        leaf);
  }
  json.back() = '}';
  write_file(at("big/_METADATA"), json + "}");
  ASSERT_EQ(index_within(512, "2"), 0);
  EXPECT_EQ(rows("SELECT count(*), sum(min_elements) FROM tensors WHERE item GLOB '*/big'"), Lines{"100000|600000"});
}

TEST_F(Memory, ManyLargeFilesAtOnceTakeTurns) {
  const std::string large = at("team/run/1/state/_METADATA");
  write_file(large, read_file(large) + std::string(20 * limits::kMiB, ' '));
  for (int step = 2; step <= 32; ++step) {
    const std::string path = "team/run/" + std::to_string(step);
    put(path);
    fs::remove(at(path + "/state/_METADATA"));
    fs::create_hard_link(large, at(path + "/state/_METADATA"));
  }
  ASSERT_EQ(index_within(512, "32"), 0);
  EXPECT_EQ(rows("SELECT status, count(*) FROM checkpoints GROUP BY 1"), Lines{"complete|32"});
}

TEST_F(Memory, FewerThreadsRunInASmallAddressSpace) {
  for (int step = 2; step <= 100; ++step) put("team/run/" + std::to_string(step));
  ASSERT_EQ(index_within(512, "256", RLIMIT_AS), 0);
  EXPECT_EQ(rows("SELECT status, count(*) FROM checkpoints GROUP BY 1"), Lines{"complete|100"});
}

TEST_F(Memory, FilesOfAnySizeGetTheirProblemWithinLittleMemory) {
  const Lines files = {"state/_METADATA", "state/_sharding",      "state/manifest.ocdbt",
                       "metrics/metrics", "_CHECKPOINT_METADATA", "config.json"};
  for (std::size_t i = 0; i < files.size(); ++i) {
    const std::string path = "huge/" + std::to_string(i);
    put(path);
    write_file(at(path + "/config.json"), "{}");
    fs::resize_file(at(path + "/" + files[i]), 4096 * limits::kMiB);
  }
  ASSERT_EQ(index_within(128, "4"), 0);
  EXPECT_EQ(rows("SELECT code, count(DISTINCT checkpoint) FROM problems GROUP BY 1"), Lines{"limit_exceeded|6"});
}

}  // namespace
}  // namespace ckptdb::test
