#include <fmt/format.h>
#include <gmock/gmock.h>

#include "decode/logs/log.h"
#include "support/event_writer.h"
#include "support/files.h"
#include "support/fixtures.h"

namespace ckptdb::test::logs_test {
namespace {

using namespace events;
using logs::read_csv;
using logs::read_events;
using logs::read_json_lines;
using testing::EndsWith;
using testing::HasSubstr;

struct Traffic {
  std::int64_t bytes = 0;
  std::int64_t largest = 0;
};

// `name@step=value` for each scalar, and then the fault or `no log`.
std::string scalars(logs::Reader reader, const std::string& file, Traffic* traffic = nullptr) {
  const auto read = [&](std::int64_t offset, std::int64_t length) {
    EXPECT_LE(offset + length, std::ssize(file));
    if (traffic != nullptr) *traffic = {traffic->bytes + length, std::max(traffic->largest, length)};
    return Buffer(std::string_view(file).substr(offset, length));
  };
  std::string text;
  logs::Sink sink{[&](auto name, const model::Point& point, auto /*axis*/) {
    text += fmt::format("{}@{}={} ", name, point.step, point.value);
  }};
  const Result<logs::Found> found = reader({std::ssize(file), read}, sink);
  return text + (!found ? found.error().message : *found == logs::Found::no_log ? "no log" : "");
}

std::string tensor(int type, const std::string& fields) { return bytes_field(8, number_field(1, type) + fields); }
std::string plugin(const std::string& name) { return bytes_field(9, bytes_field(1, bytes_field(1, name))); }

TEST(Events, GiveEveryFormOfScalar) {
  const std::string values = simple_value("simple", 0) +
                             tagged("list", tensor(1, bytes_field(5, float_bytes(1.5))) + plugin("scalars")) +
                             tagged("unpacked", tensor(1, '\x2d' + float_bytes(2))) +
                             tagged("raw", tensor(1, bytes_field(4, float_bytes(-3)))) +
                             tagged("double", tensor(2, bytes_field(6, fixed(std::bit_cast<std::uint64_t>(0.1), 8)))) +
                             tagged("int32", tensor(3, bytes_field(4, fixed(-4, 4)))) +
                             tagged("int64", tensor(9, bytes_field(10, base_128(-5)))) +
                             tagged("bf16", tensor(14, bytes_field(13, base_128(0x3fc0)))) +
                             tagged("half", tensor(19, bytes_field(4, fixed(0xb800, 2))));
  EXPECT_EQ(scalars(read_events, record(0, values)),
            "simple@0=0 list@0=1.5 unpacked@0=2 raw@0=-3 double@0=0.1 int32@0=-4 int64@0=-5 bf16@0=1.5 half@0=-0.5 ");
}

TEST(Events, LeaveOutTextHistogramsAndOtherPlugins) {
  const std::string number = tensor(1, bytes_field(5, float_bytes(1)));
  const std::string pair = tensor(1, bytes_field(2, bytes_field(2, number_field(1, 2))) + bytes_field(4, "12345678"));
  const std::string file = record(1, tagged("hp", number + plugin("hparams"))) + record(2, tagged("hp", number)) +
                           record(3, tagged("pair", pair) + tagged("text", tensor(7, bytes_field(8, "words"))));
  EXPECT_EQ(scalars(read_events, file), "");
}

TEST(Events, ReadWhatTensorBoardWrote) {
  const std::string read =
      scalars(read_events, read_file(*fs::directory_iterator(fixture("sweep/trial_6/tensorboard"))));
  EXPECT_EQ(std::ranges::count(read, '@'), 200 + 20 + 20);
  EXPECT_THAT(
      read, testing::AllOf(testing::StartsWith("train/loss@10=2.3009274005889893 "), HasSubstr(" eval/loss@600=0.6873"),
                           HasSubstr(" eval/accuracy@600=0.7952"), HasSubstr(" train/loss@1240=nan ")));
}

TEST(Events, MayBeCutAnywhereWithNoFault) {
  const std::string first = rising("a", 1, 1);
  const std::string file = rising("a", 1, 2);
  for (std::size_t size = 0; size < file.size(); ++size) {
    EXPECT_EQ(scalars(read_events, file.substr(0, size)), size < first.size() ? "" : "a@1=1 ") << size;
  }
}

TEST(Events, NeverGiveAValueFromADamagedRecord) {
  const std::size_t length = rising("a", 1, 1).size();
  for (std::size_t at = 0; at < length; ++at) {
    std::string file = rising("a", 1, 3);
    file[length + at] ^= 0x10;
    EXPECT_EQ(scalars(read_events, file),
              at < 12
                  ? fmt::format("a@1=1 The record at byte {} has a damaged length, so the rest of the file is left out",
                                length)
                  : fmt::format("a@1=1 a@3=3 The record at byte {} fails its checksum, and is left out", length));
  }
  EXPECT_THAT(scalars(read_events, framed("\x0f")), HasSubstr("not an event"));
}

TEST(Events, StepOverImagesButNotOverAScalarBesideOne) {
  const std::string image = tagged("image", bytes_field(4, std::string(1'000'000, 'x')));
  Traffic traffic;
  EXPECT_EQ(scalars(read_events, record(1, image) + rising("a", 1, 1) + record(2, image) + rising("a", 2, 2), &traffic),
            "a@1=1 a@2=2 ");
  EXPECT_LT(traffic.bytes, 20'000);
  std::string mixed = record(7, image + simple_value("a", 1));
  EXPECT_EQ(scalars(read_events, mixed), "a@7=1 ");
  mixed[mixed.size() - 5] ^= 1;
  EXPECT_THAT(scalars(read_events, mixed), testing::StartsWith("The record at byte 0 fails its checksum"));
}

TEST(Logs, AreReadInBoundedPieces) {
  const std::string padding(1000, 'x');
  std::string event_file;
  std::string lines;
  std::string table = "step,a,note\n";
  for (int step = 1; step <= 1000; ++step) {
    event_file += record(step, simple_value("a", 1) + tagged(padding, ""));
    lines += fmt::format("{{\"step\": {}, \"a\": 1, \"note\": \"{}\"}}\n", step, padding);
    table += fmt::format("{},1,{}\n", step, padding);
  }
  for (const auto& [reader, file] :
       {std::pair(&read_events, event_file), {read_json_lines, lines}, {read_csv, table}}) {
    Traffic traffic;
    const std::string read = scalars(reader, file, &traffic);
    EXPECT_EQ(std::ranges::count(read, '@'), 1000);
    EXPECT_THAT(read, EndsWith("a@1000=1 "));
    EXPECT_LE(traffic.largest, 256 * 1024);
  }
}

TEST(JsonLines, GiveNestedAndUnusualNumbers) {
  EXPECT_EQ(
      scalars(
          read_json_lines,
          "\xef\xbb\xbf{\"epoch\": 0, \"step\": 20.0, \"eval\": {\"loss\": NaN}, \"host\": \"a\", \"ok\": true}\r\n\n"
          "Saving...\r{\"global_step\": 30, \"loss\": \"0.5\", \"lr\": null}\n{\"epoch\": 1, \"loss\": 9}\n"
          "{\"total\": 1}\n{\"step\": 40, \"lo"),
      "epoch@20=0 eval/loss@20=nan loss@30=0.5 loss@1=9 ");
}

TEST(JsonLines, NameTheFirstBadLineAndGoOn) {
  EXPECT_EQ(scalars(read_json_lines, "{\"step\": 1, \"a\": 1}\n{\"step\": 2, \"a\n{\"step\": 3, \"a\": 3}"),
            "a@1=1 a@3=3 Line 2 is not valid JSON. Such lines are left out");
}

TEST(JsonLines, WithNoStepsAreNoLogAndAreNotReadToTheEnd) {
  std::string data_set;
  while (data_set.size() < 400'000) data_set += R"({"label": 1, "text": ")" + std::string(500, 'x') + "\"}\n";
  Traffic traffic;
  EXPECT_EQ(scalars(read_json_lines, data_set, &traffic), "no log");
  EXPECT_LT(traffic.bytes, 400'000);
  EXPECT_EQ(scalars(read_json_lines, R"({"epoch": 3, "loss": 0.1})"), "no log");
  EXPECT_EQ(scalars(read_json_lines, "{\n  \"step\": 1,\n  \"loss\": 2\n}\n"), "no log");
}

TEST(JsonLines, MayBeOneList) {
  EXPECT_EQ(scalars(read_json_lines, "[\n {\n  \"step\": 1,\n  \"a\": 2\n },\n {\"step\": 3, \"a\": 4}\n]"),
            "a@1=2 a@3=4 ");
  EXPECT_EQ(scalars(read_json_lines, R"([{"label": 1}, {"label)"), "no log");
  EXPECT_EQ(scalars(read_json_lines, "[INFO] start\n{\"step\": 1, \"a\": 2}\n"), "a@1=2 ");
}

TEST(Logs, GiveNumbersThatWerePrintedAsTensors) {
  EXPECT_EQ(scalars(read_csv, "iter_num,a\n1,tensor(0.5)\n2,\"tensor(2., device='cuda:0')\"\n"), "a@1=0.5 a@2=2 ");
  EXPECT_EQ(scalars(read_json_lines, R"j({"training_iteration": 1, "a": "tensor(nan)", "b": "tensor([1, 2])"})j"),
            "a@1=nan ");
}

TEST(TrainerState, GivesItsHistory) {
  EXPECT_EQ(
      scalars(logs::read_trainer_state, R"({"log_history": [{"loss": 2, "step": 5}, {"eval_loss": 1, "step": 5}]})"),
      "loss@5=2 eval_loss@5=1 ");
}

TEST(Csv, IsReadAsPeopleSaveIt) {
  for (const char* table :
       {"step,loss,host\n1,0.5,a\n2,,b\n3,NaN,c\n", "\xef\xbb\xbfStep,loss\r\n1,0.5\r\n\r\n,\r\n3,nan",
        "sep=;\nSTEP;loss\n1;0,5\n3;nan\n", "Loss by step, run 3\n\nloss\tGlobal Step\n.5\t1\nnan\t3.0\n",
        ",step,loss,\n0,1,\"0,5\",\n1,3,nan,\n", "step, loss\r1, 5e-1\r3, nan\rTotal, 7\r",
        "step,loss\n1,0.5\nloss,step\nnan,3\n", "step|loss|lr\n1|0.5|\n3|nan|N/A\n4|0."}) {
    EXPECT_EQ(scalars(read_csv, table), "loss@1=0.5 loss@3=nan ") << table;
  }
}

TEST(Csv, LeavesOutALastCellThatIsCutAndKeepsOneThatIsWhole) {
  const auto ends_in = [](const std::string& above, const std::string& last) {
    return contains(scalars(read_csv, fmt::format("step,a\n1,{0}\n2,{0}\n3,{1}", above, last)), "@3=");
  };
  for (const auto& [above, last] : {std::pair("0.61", "0."),
                                    {"0.61", "0"},
                                    {"0.6125", "0.41"},
                                    {"1.2878234088420868", "1.28"},
                                    {"1.5e-05", "1.4"},
                                    {"0.5", "n"},
                                    {"0.5", "-"}}) {
    EXPECT_FALSE(ends_in(above, last)) << above << " " << last;
  }
  for (const auto& [above, last] : {std::pair("0.61", "0.4"),
                                    {"0.6125", "0.4100"},
                                    {"1.2878234088420868", "1.28782340884208"},
                                    {"1.5e-05", "1.4e-05"},
                                    {"0.5", "nan"},
                                    {"12", "7"}}) {
    EXPECT_TRUE(ends_in(above, last)) << above << " " << last;
  }
}

TEST(Rows, KeepSplitsAndTheMetricsOfALongTableApart) {
  EXPECT_EQ(scalars(read_csv, "step,Phase,loss\n1,train,5\n1,val,6\n"), "train/loss@1=5 val/loss@1=6 ");
  EXPECT_EQ(scalars(read_csv, "step,metric,value\n1,loss,5\n1,acc,6\n"), "loss@1=5 acc@1=6 ");
  EXPECT_EQ(scalars(read_json_lines, R"({"step": 1, "split": "test", "name": "f1", "value": 2, "epoch": 0})"),
            "test/f1@1=2 epoch@1=0 ");
}

TEST(Wandb, TakesTheJobsOwnStepAndKeepsItForRowsThatLackIt) {
  EXPECT_EQ(scalars(logs::read_wandb,
                    wandb_file({wandb_row(0, {{"a", "1"}, {"_runtime", "3"}}), wandb_row(7, {{"a", "NaN"}})})),
            "a@0=1 a@7=nan ");
  EXPECT_EQ(scalars(logs::read_wandb,
                    wandb_file({wandb_row(0, {{"trainer/global_step", "9"}, {"a", "1"}}), wandb_row(1, {{"b", "2"}})})),
            "a@9=1 b@9=2 ");
}

TEST(Wandb, LeavesOutImagesAndHistograms) {
  const std::string row = wandb_row(0, {{"old", R"({"_type": "image-file", "width": 8})"},
                                        {"new/_type", R"("histogram")"},
                                        {"new/count", "3"},
                                        {"newer", "1"}});
  EXPECT_EQ(scalars(logs::read_wandb, wandb_file({row})), "newer@0=1 ");
}

TEST(Wandb, JoinsARecordThatCrossesBlocksAndMayBeCutAnywhere) {
  const std::string file = wandb_file(
      {wandb_row(1, {{"a", "1"}}), wandb_row(2, {{"text", '"' + std::string(70'000, 'x') + '"'}, {"a", "2"}})});
  EXPECT_EQ(scalars(logs::read_wandb, file), "a@1=1 a@2=2 ");
  for (std::size_t size = 100; size < file.size(); size += 4093)
    EXPECT_EQ(scalars(logs::read_wandb, file.substr(0, size)), "a@1=1 ") << size;
}

TEST(Wandb, LosesOnlyTheBlockThatIsDamaged) {
  std::string file =
      wandb_file({wandb_row(1, {{"a", "1"}}), wandb_row(2, {{"text", '"' + std::string(40'000, 'x') + '"'}}),
                  wandb_row(3, {{"a", "3"}})});
  file[20] ^= 1;
  EXPECT_EQ(scalars(logs::read_wandb, file), "a@3=3 The record at byte 7 fails its checksum, and is left out");
}

std::optional<Cause> cause_in_csv(std::string_view file) {
  const auto read = [&](std::int64_t offset, std::int64_t length) { return Buffer(file.substr(offset, length)); };
  logs::Sink sink{[](auto... /*scalar*/) {}};
  const Result<logs::Found> found = read_csv({std::ssize(file), read}, sink);
  return found ? std::nullopt : std::optional(found.error().cause);
}

TEST(Csv, NamesWhatItWillNotGuess) {
  EXPECT_THAT(scalars(read_csv, "step\ttokens\n1\t1,234\n"), testing::StartsWith("Row 2 has '1,234' under 'tokens'"));
  EXPECT_THAT(scalars(read_csv, "step,loss\n1,#DIV/0!\n2,1\n"), testing::StartsWith("loss@2=1 Row 2 has '#DIV/0!'"));
  EXPECT_THAT(scalars(read_csv, "step;loss\n1.000;0,5\n"), testing::StartsWith("Row 2 has the step '1.000'"));
  EXPECT_THAT(scalars(read_csv, "step,loss\n1,0,5\n"), testing::StartsWith("Row 2 has more cells than the header"));
  EXPECT_EQ(cause_in_csv("step,loss\n1,\"" + std::string(1'200'000, 'x')), Cause::limit);
  EXPECT_EQ(cause_in_csv(std::string("\xff\xfes\0t\0", 6)), Cause::unsupported);
  EXPECT_EQ(scalars(read_csv, "model,accuracy\nvit,0.9\n"), "no log");
}

}  // namespace
}  // namespace ckptdb::test::logs_test
