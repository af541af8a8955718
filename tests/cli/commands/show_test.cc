#include <array>
#include <csignal>

#include "cli/inspecting.h"

namespace ckptdb::test {
namespace {

using testing::ContainsRegex;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;

using Show = Inspecting;

TEST_F(Show, DrawsTheTreeWithNoIndex) {
  const Finished finished = run({"show", fixture("cases/tiny/1")});
  EXPECT_EQ(finished.exit_code, 0);
  EXPECT_THAT(finished.out, HasSubstr("\nstatus   complete\nstep     1\n"));
  EXPECT_THAT(finished.out, EndsWith(R"(
tree             shape    dtype    elements     size
state/                                  481  1.9 KiB
├ params/                               480  1.9 KiB
│ ├ encoder/                            408  1.6 KiB
│ │ ├ bias       [24]     float32        24     96 B
│ │ └ kernel     [16,24]  float32       384  1.5 KiB
│ └ head/kernel  [24,3]   float32        72    288 B
└ step           []       int32           1      4 B

role     tensors  elements     size   stored
param          3       480  1.9 KiB  1.8 KiB
counter        1         1      4 B     13 B
total          4       481  1.9 KiB  1.8 KiB
)"));
  EXPECT_TRUE(fs::is_empty(scratch.path()));
}

TEST_F(Show, FoldsLayersAndOptimizerStateUnlessAskedNotTo) {
  const std::string path = lab("language/tinylm/nnx-port/3000");
  const std::string out = run({"show", path}).out;
  EXPECT_LT(line_count(out), 50);
  for (const char* part : {"layers/{0..5}/", "mu/ like model/", "[data,model]", "data=2 × model=4", "loss=2.871"}) {
    EXPECT_THAT(out, HasSubstr(part));
  }
  const std::string all = run({"show", path, "--all"}).out;
  EXPECT_GT(line_count(all), 188);
  EXPECT_THAT(all, Not(ContainsRegex("\\{| like ")));
}

TEST_F(Show, OtherFormatsAreTheRowsOfTheTensorsView) {
  const std::string path = fixture("cases/twin-nnx/1");
  const std::string shown = run({"show", path, "--format=csv"}).out;
  index({path});
  EXPECT_EQ(shown, run({"query", "SELECT * FROM tensors ORDER BY item_id, position", "--format=csv"}).out);
  EXPECT_EQ(line_count(shown), 1 + 67);
}

TEST_F(Show, AnItemOrARoleStandsAlone) {
  EXPECT_EQ(line_count(run({"show", fixture("cases/composite/step_7/ema"), "--format=jsonl"}).out), 3);
  EXPECT_EQ(line_count(run({"show", fixture("cases/composite/step_7/ema/_METADATA"), "--format=jsonl"}).out), 3);
  EXPECT_EQ(line_count(run({"show", fixture("cases/nested-composite/30/agent"), "--format=jsonl"}).out), 6);
  EXPECT_EQ(line_count(run({"show", fixture("cases/tiny/1"), "--role=counter", "--format=jsonl"}).out), 1);
  EXPECT_THAT(run({"show", lab("language/tinylm/nnx-port/4000/opt_state")}).out, Not(HasSubstr("error")));
}

TEST_F(Show, ALoneMetadataFileGivesLowerBounds) {
  write_file(scratch / "pasted.json", read_file(lab("speech/asr/imported/40000/_METADATA")));
  const Finished finished = run({"show", "pasted.json"});
  EXPECT_EQ(finished.exit_code, 0);
  EXPECT_THAT(finished.out, ContainsRegex("embed/embedding +≥ \\[512,256\\] +≥ 131.1 K\n"));
  EXPECT_THAT(finished.out, ContainsRegex("param +122 +≥ 1.3 M +\\? +\\?\n"));
}

TEST_F(Show, NamesTheDamage) {
  const std::string path = lab("language/tinylm/nnx-port/4000");
  EXPECT_THAT(run({"show", path}).out, ContainsRegex("status +damaged.*\nerror: [^\n]*/4000/model/ocdbt.process_0/d/"));
  const Finished rows = run({"show", path, "--format=jsonl"});
  EXPECT_EQ(line_count(rows.out), 188);
  EXPECT_THAT(rows.err, HasSubstr("error: "));
}

TEST_F(Show, UsesTheRolesThatTheIndexWasBuiltWith) {
  const std::string path = fixture("cases/tiny/1");
  index({fixture("cases/tiny"), "--role=params/head/*=other"});
  EXPECT_THAT(run({"show", path}).out, ContainsRegex("\nparam +2 .*\nother +1 "));
  EXPECT_THAT(run({"show", path, "--role=*/bias=ema"}).out, ContainsRegex("\nparam +2 .*\nema +1 "));
  EXPECT_THAT(run({"show", path, "--role", ""}).out, ContainsRegex("\nparam +3 "));
}

TEST_F(Show, FallsBackOnTheIndexForWhatIsGone) {
  copy_tree(fixture("cases/tiny"), scratch / "run");
  index({"run"});
  const std::string before = run({"show", "run/1"}).out;
  fs::remove_all(scratch / "run/1");
  const Finished after = run({"show", "run/1"});
  EXPECT_EQ(after.out, before);
  EXPECT_THAT(after.err, ContainsRegex("does not exist.*last saw"));
  expect_failure({"show", "run/2/stat"}, "does not exist");
}

TEST_F(Show, GoesOnWithoutAnIndexThatIsUnusable) {
  write_file(scratch / "ckptdb.sqlite", "not an index");
  EXPECT_EQ(run({"show", fixture("cases/tiny/1")}).exit_code, 0);
}

TEST_F(Show, EscapesKeys) {
  write_tiny_metadata("m", "head", "\\u001b[2J");
  EXPECT_THAT(run({"show", "m"}).out, testing::AllOf(HasSubstr("\\x1b[2J/kernel"), Not(HasSubstr("\x1b"))));
}

TEST_F(Show, IsQuietOnAClosedPipe) {
  const Finished finished = run({"show", fixture("cases/tiny/1")}, [] {
    std::array<int, 2> ends{};
    if (::pipe(ends.data()) == 0 && ::close(ends[0]) == 0) ::dup2(ends[1], STDOUT_FILENO);
  });
  EXPECT_EQ(finished.exit_code, 128 + SIGPIPE);
  EXPECT_EQ(finished.err, "");
}

TEST_F(Show, SaysWhatToDoNext) {
  expect_failure({"show", lab("vision/cifar/convnet")}, "such as " + lab("vision/cifar/convnet/17500"));
  expect_failure({"show", lab("vision")}, "ckptdb ls");
  expect_failure({"show", lab("vision/cifar/convnet/train.log")}, "no format");
  write_file(scratch / "notes/deep/model.tflite", "x");
  expect_failure({"show", "notes"}, "nothing under it");
  copy_tree(fixture("cases/tiny"), scratch / "try/checkpoints");
  expect_failure({"show", "try"}, "such as " + scratch / "try/checkpoints/2");
  expect_failure({"show", "nowhere"}, "nowhere does not exist");
  expect_failure({"show", fixture("cases/tiny/1"), "--role=weights"}, "expected one of param");
}

}  // namespace
}  // namespace ckptdb::test
