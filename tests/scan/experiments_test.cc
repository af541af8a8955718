#include <fmt/format.h>

#include <fstream>
#include <map>
#include <mutex>

#include "scan/merge/cluster.h"
#include "support/event_writer.h"
#include "util/text.h"

namespace ckptdb::test {
namespace {

using testing::IsEmpty;

class Experiments : public ClusterTest {
 protected:
  Experiments() {
    put("a/checkpoints/100");
    write_file(at("a/config.yaml"), "lr: 1e-3\nmodel: {depth: 2, tied: no, dims: [1, 2]}\napi_key: hush\n");
    write_file(at(log), events::rising("x", 1, 600));
  }

  void append(std::string_view path, const std::string& bytes) const {
    std::ofstream(at(path), std::ios::app | std::ios::binary) << bytes;
  }

  [[nodiscard]] Lines curves() const { return rows("SELECT experiment, name, point_count FROM curves ORDER BY 1, 2"); }
  [[nodiscard]] Lines logged() const { return rows("SELECT step, value FROM metrics WHERE name = 'x' ORDER BY 1"); }

  // The configs and logs that a scan opens.
  Lines opened_by(const scan::Request& request = {}) {
    Lines files = files_read_by(request);
    std::erase_if(files, [](const std::string& file) { return contains(file, "/checkpoints/"); });
    files.erase(std::unique(files.begin(), files.end()), files.end());
    for (std::string& file : files) file.erase(0, file.rfind('/') + 1);
    return files;
  }

  const std::string log_name = "events.out.tfevents.20.host";
  const std::string log = "a/tensorboard/" + log_name;
};

TEST_F(Experiments, JoinTheirRunsSettingsAndLoggedMetrics) {
  put("a/export");
  put("a/checkpoints/500");
  write_file(at("a/checkpoints/500/config.json"), R"({"width": 8})");
  write_file(at("a/checkpoints/500/results.json"), R"({"score": 8})");
  write_file(at("a/metrics.jsonl"), "{\"step\": 99, \"y\": 5}\n{\"step\": 100, \"loss\": 77}\n");
  index();
  EXPECT_EQ(rows("SELECT experiment, name, checkpoint_count, latest_checkpoint FROM experiments"),
            Lines{"~/a|a|3|~/a/checkpoints/500"});
  EXPECT_EQ(rows("SELECT document, name, value FROM settings ORDER BY 1, 2"),
            (Lines{"checkpoints/500/config.json|width|8", "config.yaml|api_key|[redacted]", "config.yaml|lr|0.001",
                   "config.yaml|model/depth|2", "config.yaml|model/dims|[1,2]", "config.yaml|model/tied|0"}));
  EXPECT_EQ(
      rows("SELECT name, value IN (5, 77, 100), source FROM metrics WHERE step = 100 AND name IN ('loss', 'x', 'y')"),
      (Lines{"loss|0|~/a/checkpoints/100", "x|1|~/" + log, "y|1|~/a/metrics.jsonl"}));
  EXPECT_FALSE(contains(read_file(db), "hush"));
}

TEST_F(Experiments, GiveNoSaveTheMetricOfAnother) {
  const auto add_run = [&](const std::string& run, const std::string& prefix, const std::string& table) {
    for (const char* number : {"1", "2", "3"}) put(fmt::format("{}/{}{}", run, prefix, number));
    write_file(at(run + "/metrics.csv"), table);
  };
  add_run("by-step", "epoch_", "step,y\n1,10\n2,20\n3,30\n300,40\n");
  add_run("from-zero", "epoch_", "epoch,y\n0,10\n1,20\n2,30\n");
  add_run("unnamed", "", "step,y\n1,10\n2,20\n3,30\n300,40\n");
  add_run("by-epoch", "step_", "epoch,y\n1,10\n2,20\n3,30\n");
  add_run("alike", "epoch_", "Epoch,y,z\n1,10,\n2,20,5\n3,30,\n");
  index();
  EXPECT_EQ(
      rows("SELECT checkpoint, name, value FROM metrics WHERE name IN ('y', 'z') ORDER BY 1, 2"),
      (Lines{"~/alike/epoch_1|y|10.0", "~/alike/epoch_2|y|20.0", "~/alike/epoch_2|z|5.0", "~/alike/epoch_3|y|30.0",
             "~/from-zero/epoch_1|y|10.0", "~/from-zero/epoch_2|y|20.0", "~/from-zero/epoch_3|y|30.0"}));
  EXPECT_EQ(rows("SELECT count(*) FROM curves WHERE name = 'y'"), Lines{"5"});
}

TEST_F(Experiments, AreNeverAboveTheRootAndMoveWhenItDoes) {
  EXPECT_THAT(opened_by({.roots = {at("a/checkpoints")}}), IsEmpty());
  EXPECT_EQ(rows("SELECT experiment, name FROM experiments"), Lines{"~/a/checkpoints|."});
  index();
  EXPECT_EQ(difference_from(fresh_state()), "");
}

TEST_F(Experiments, OpenOnlyWhatChanged) {
  put("b/checkpoints/1");
  write_file(at("b/metrics.csv"), "step,x\n1,7\n");
  index();
  EXPECT_THAT(opened_by(), IsEmpty());
  append(log, events::rising("x", 601, 610));
  EXPECT_EQ(opened_by(), Lines{log_name});
  append("a/config.yaml", "seed: 1\n");
  EXPECT_EQ(opened_by(), Lines{"config.yaml"});
  EXPECT_EQ(opened_by({.full = true}).size(), 3U);
  fs::remove(at("b/metrics.csv"));
  index();
  EXPECT_EQ(curves(), Lines{"~/a|x|610"});
  EXPECT_EQ(difference_from(fresh_state()), "");
}

TEST_F(Experiments, GiveANewCheckpointItsMetricAndReopenTheLogOnlyIfThatWasThinnedAway) {
  index();
  put("a/checkpoints/601");
  EXPECT_THAT(opened_by(), IsEmpty());
  put("a/checkpoints/333");
  EXPECT_EQ(opened_by(), Lines{log_name});
  fs::remove_all(at("a/checkpoints/100"));
  EXPECT_THAT(opened_by(), IsEmpty());
  EXPECT_EQ(logged(), (Lines{"333|333.0", "601|600.0"}));
  EXPECT_EQ(difference_from(fresh_state()), "");
}

TEST_F(Experiments, ListNoDirectoryTwiceIfTheyHaveNoConfigsOrLogs) {
  put("plain/checkpoints/1");
  put("plain_run/train_state_5");
  write_file(at("plain/data/train/metrics.csv"), "step,x\n1,1\n");
  index();
  std::mutex mutex;
  std::map<std::string, int> calls;
  hooks.before = [&](Call, const std::string& location) -> Result<> {
    const std::scoped_lock lock(mutex);
    if (contains(location, "/plain")) ++calls[location];
    return {};
  };
  index();
  for (const auto& [location, count] : calls) EXPECT_EQ(count, 1) << location;
  EXPECT_EQ(curves(), Lines{"~/a|x|600"});
}

TEST_F(Experiments, TakeAJsonFileOfLinesForALogAndNotForABrokenDocument) {
  put("d2/step_2");
  write_file(at("d2/metrics.json"), "{\"iteration\": 1, \"loss\": 4}\n{\"iteration\": 2, \"loss\": 3}\n");
  write_file(at("d2/notes.json"), "[\n{\"a\": 1},\n{\"a\"");
  index();
  EXPECT_EQ(curves(), (Lines{"~/a|x|600", "~/d2|loss|2"}));
  EXPECT_EQ(rows("SELECT location FROM problems"), Lines{"~/d2/notes.json"});
}

TEST_F(Experiments, TakeNothingFromDataSourceTreesOrOtherExperiments) {
  for (const char* path : {"a/train.csv", "a/train/labels.csv", "a/train/cats/metrics.csv", "a/runs/other/log.csv"}) {
    write_file(at(path), "step,label\n1,1\n");
  }
  put("a/runs/other/checkpoints/1");
  write_file(at("a/results.csv"), "model,score\nvit,1\n");
  write_file(at("a/train.log"), "step 1: {'loss': 1}\n");
  write_file(at("a/template.yaml"), "{{ oops");
  write_file(at("a/secrets.yaml"), "name: hush");
  break_call(Call::read, "a/train.log", Cause::denied);
  EXPECT_TRUE(index().saw_everything);
  EXPECT_EQ(curves(), (Lines{"~/a|x|600", "~/a/runs/other|label|1"}));
  EXPECT_EQ(rows("SELECT DISTINCT document FROM settings"), Lines{"config.yaml"});
  EXPECT_THAT(problems(), IsEmpty());
}

TEST_F(Experiments, FindWhatToolsKeepInTheirOwnDirectories) {
  write_file(at("a/.hydra/config.yaml"), "h: 1");
  write_file(at("a/.hydra/hydra.yaml"), "hydra: {verbose: false}");
  write_file(at("a/wandb/run-20260101_000000-x/files/config.yaml"), "w: {value: 1}");
  write_file(at("a/wandb/offline-run-20260102_000000-y/files/config.yaml"), "_wandb: {value: {t: 1}}\nw: {value: 2}");
  write_file(at("a/logs/validation/events.out.tfevents.1.host"),
             events::rising("x", 1, 2) + events::rising("eval/y", 1, 1));
  for (const int step : {9, 10}) {
    put(fmt::format("hf/checkpoint-{}", step));
    write_file(at(fmt::format("hf/checkpoint-{}/trainer_state.json", step)),
               fmt::format(R"({{"log_history": [{{"step": 1, "z": 1}}, {{"step": {0}, "z{0}": 1}}]}})", step));
  }
  index();
  EXPECT_EQ(rows("SELECT name, value FROM settings WHERE instr(document, '/') ORDER BY 1"), (Lines{"h|1", "w|2"}));
  EXPECT_EQ(curves(), (Lines{"~/a|eval/y|1", "~/a|validation/x|2", "~/a|x|600", "~/hf|z|1", "~/hf|z10|1"}));
}

TEST_F(Experiments, TakeASplitFromADirectoryButNotFromAHostsName) {
  for (const char* directory : {"runs/Dec25_19-20-07_train-node-3", "runs/Dec25_19-20-07_node_val", "loss_train"}) {
    write_file(at(fmt::format("a/{}/{}", directory, log_name)), events::rising("y", 1, 2));
  }
  index();
  EXPECT_EQ(curves(), (Lines{"~/a|loss_train/y|2", "~/a|val/y|2", "~/a|x|600", "~/a|y|2"}));
}

TEST_F(Experiments, TakeLightningsNewestHparams) {
  for (const int version : {9, 10}) {
    write_file(at(fmt::format("a/lightning_logs/version_{}/hparams.yaml", version)), fmt::format("v: {}", version));
  }
  index();
  EXPECT_EQ(rows("SELECT value FROM settings WHERE name = 'v'"), Lines{"10"});
}

TEST_F(Experiments, DivergeFromTheStartOnlyIfNoLossShowsTraining) {
  for (const auto& [name, table] : {std::pair("nan", "step,loss,lr\n5,nan,1\n9,nan,1\n"),
                                    {"trainer", "step,loss,grad_norm\n5,3,nan\n9,0,nan\n"},
                                    {"unmeasured", "step,loss,val_loss,grad_norm\n5,3,nan,nan\n9,2,nan,nan\n"}}) {
    put(fmt::format("{}/checkpoints/9", name));
    write_file(at(fmt::format("{}/metrics.csv", name)), table);
  }
  index();
  EXPECT_EQ(rows("SELECT experiment, name, diverged_step FROM curves WHERE diverged_step ORDER BY 1"),
            (Lines{"~/nan|loss|5", "~/trainer|loss|5"}));
  EXPECT_EQ(rows("SELECT experiment FROM checkpoints WHERE is_good ORDER BY 1"), (Lines{"~/a", "~/unmeasured"}));
}

TEST_F(Experiments, WarnOfAYamlConfigThatIsOnlyText) {
  write_file(at("a/config.yaml"), "lr=0.1\ndepth=2\n");
  index();
  EXPECT_EQ(problems(), Lines{"~/a/config.yaml|corrupt_file"});
}

TEST_F(Experiments, LetTheJobThatStartedLaterWin) {
  write_file(at("a/logs/events.out.tfevents.100.another"), events::rising("x", 90, 700, 1000));
  put("a/checkpoints/700");
  index();
  EXPECT_EQ(rows("SELECT point_count, min_value, max_value FROM curves"), Lines{"700|1.0|1700.0"});
  EXPECT_EQ(logged(), (Lines{"100|1100.0", "700|1700.0"}));
}

TEST_F(Experiments, ReadALogThatGrowsDuringTheScan) {
  hooks.before = [&](Call call, const std::string& location) -> Result<> {
    if (call == Call::read && location == at(log)) append(log, events::rising("x", 601, 601));
    return {};
  };
  EXPECT_TRUE(index().saw_everything);
  EXPECT_THAT(problems(), IsEmpty());
  EXPECT_EQ(curves(), Lines{"~/a|x|600"});
  hooks = {};
  index();
  EXPECT_EQ(curves(), Lines{"~/a|x|601"});
}

TEST_F(Experiments, WarnOfBadFilesAndKeepTheRest) {
  append(log, std::string(64, '\0'));
  write_file(at("a/hparams.yaml"), "a: b: c");
  EXPECT_TRUE(index().saw_everything);
  EXPECT_EQ(rows("SELECT location, severity, code FROM problems ORDER BY 1"),
            (Lines{"~/a/hparams.yaml|warning|corrupt_file", "~/" + log + "|warning|corrupt_file"}));
  EXPECT_EQ(rows("SELECT status, is_good FROM checkpoints"), Lines{"complete|1"});
  EXPECT_EQ(curves(), Lines{"~/a|x|600"});
}

TEST_F(Experiments, KeepTheirCurvesThroughAStorageFault) {
  fs::rename(at("a/checkpoints/100"), at("a/checkpoints/500"));
  index();
  for (const auto& [call, path] : {std::pair(Call::read, log), {Call::list, "a/tensorboard"}}) {
    append(log, events::rising("x", 600, 600));
    break_call(call, path);
    EXPECT_FALSE(index().saw_everything);
    EXPECT_EQ(logged(), Lines{"500|500.0"});
    EXPECT_EQ(statuses(), Lines{"~/a/checkpoints/500|complete"});
    hooks = {};
    index();
    EXPECT_EQ(difference_from(fresh_state()), "");
  }
}

TEST_F(Experiments, StopAtTheLimitOnCurves) {
  for (int tag = 0; tag < 1005; ++tag) append(log, events::rising(std::to_string(tag), 1, 1));
  index();
  EXPECT_EQ(curves().size(), 1000U);
  EXPECT_EQ(problems(), Lines{"~/" + log + "|limit_exceeded"});
}

TEST_F(Experiments, ObeyNoLogsAndNoDocuments) {
  put("a/checkpoints/500");
  index();
  EXPECT_EQ(logged().size(), 2U);
  const Lines with_both = present_state(db);
  const std::string counts = "SELECT (SELECT count(*) FROM settings), (SELECT count(*) FROM curves)";
  EXPECT_THAT(opened_by({.options = {.no_logs = true}}), IsEmpty());
  EXPECT_EQ(rows(counts), Lines{"5|0"});
  EXPECT_THAT(logged(), IsEmpty());
  index({.options = {.no_documents = true, .no_logs = false}});
  EXPECT_EQ(rows(counts), Lines{"0|1"});
  EXPECT_FALSE(contains(read_file(db), "model/depth") || contains(read_file(db), "\"tied\""));
  index({.options = {.no_documents = false}});
  EXPECT_EQ(difference_from(with_both), "");
}

TEST_F(Experiments, AreBroughtUpToDateByAScanOfAnyPart) {
  index();
  int last = 600;
  put("a/checkpoints/500");
  for (const char* part : {"a/checkpoints/500", "a/checkpoints", "a/tensorboard"}) {
    ++last;
    append(log, events::rising("x", last, last));
    index_only(part);
    EXPECT_EQ(curves(), Lines{fmt::format("~/a|x|{}", last)}) << part;
    EXPECT_EQ(logged(), (Lines{"100|100.0", "500|500.0"})) << part;
    EXPECT_THAT(opened_by({.roots = {at(part)}}), IsEmpty()) << part;
  }
  fs::remove_all(at("a/checkpoints"));
  index({.allow_empty = true});
  EXPECT_EQ(rows("SELECT name FROM curves UNION ALL SELECT name FROM settings UNION ALL SELECT name FROM experiments"),
            Lines{});
}

TEST_F(Experiments, MergeAsOneScanWhereverTheSplitFalls) {
  for (const char* step : {"200", "300", "600"}) put(std::string("a/checkpoints/") + step);
  for (split.depth = 1; split.depth <= 3; ++split.depth) {
    append(log, events::rising("x", 601, 600 + static_cast<int>(split.depth), 5));
    expect_night_like_one_machines();
  }
  split.depth = 3;
  break_call(Call::read, log);
  append(log, events::rising("x", 700, 700));
  expect_night_like_one_machines();
  hooks = {};
  fs::remove(at("a/config.yaml"));
  expect_night_like_one_machines();
  EXPECT_EQ(logged().size(), 4U);
}

}  // namespace
}  // namespace ckptdb::test
