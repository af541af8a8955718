#pragma once

#include <mutex>
#include <set>
#include <span>
#include <string>

#include "checkpoint/documents.h"
#include "checkpoint/experiment/files.h"
#include "checkpoint/survey.h"
#include "scan/crawl/crawler.h"

// The parts of a crawl that read runs, configs and logs.
namespace ckptdb::scan {

// What must be noted of a folder before a crawl takes its subdirectories out.
struct Outline {
  const storage::Directory* directory = nullptr;
  bool has_log_directory = false;
  bool is_source_tree = false;

  static Outline of(const storage::Directory& directory);
};

// Reads the configs and logs of folders, and hands those that changed to the writer. The index decides later which
// experiment they belong to. Any thread may call any method.
class RecordReporter {
 public:
  RecordReporter(const Crawl& job, const checkpoint::Layout& layout, GapLog& gaps)
      : job_(job), layout_(layout), gaps_(gaps), steps_(job.context, layout) {}

  // Reports a folder that holds records whatever lies near it. Another shard's folder is only noted as done.
  void visit(const Outline& folder, bool is_this_shards);

  // Reports a run, and the directories above it that may be its experiment. `listed` has the outlines that the crawl
  // has of them, from the run up.
  void report_run(const std::string& run, std::span<const Outline* const> listed);

  // A final model may have its job's logs inside it.
  void report_inside(const checkpoint::Survey& survey);

  // The index keeps the curves of a directory for logs that cannot be listed, and `reclaim` holds back.
  void report_unlisted(const std::string& location, const Error& error);

  // Reports the configs and logs of the experiment around a scope such as `exp/checkpoints` or `exp/logs`.
  void report_around_scope();

 private:
  bool is_first_mention(const std::string& folder);
  void report(const Outline& folder, model::Subject subject);
  void report(const Outline& folder);
  void search(storage::Directory& directory, int levels_left, int& listings_left);
  void push(model::Reading reading);

  const Crawl& job_;
  const checkpoint::Layout& layout_;
  GapLog& gaps_;
  experiment::NearbySteps steps_;
  std::mutex mutex_;  // Guards the two sets.
  std::set<std::string> mentioned_;
  std::set<std::string> homes_above_scope_;
};

// Reads the directories that turn out to hold checkpoints, and hands those that changed to the writer.
// Any thread may call any method.
class RunReporter {
 public:
  RunReporter(const Crawl& job, const checkpoint::Layout& layout, GapLog& gaps, RecordReporter& records)
      : job_(job), layout_(layout), gaps_(gaps), records_(records) {}

  // For a run that the crawl has listed. Call it once for each run.
  void report(const storage::Directory& run, const std::optional<std::string>& run_directory);

  // For a run above the scope or inside a checkpoint. Only the first call for a location lists the run and reports its
  // experiment.
  void report_unlisted(const std::string& location);

 private:
  bool is_first_mention(const std::string& location);

  const Crawl& job_;
  const checkpoint::Layout& layout_;
  GapLog& gaps_;
  RecordReporter& records_;
  std::mutex mutex_;  // Guards mentioned_.
  std::set<std::string> mentioned_;
};

}  // namespace ckptdb::scan
