#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>
#include <string>

#include "checkpoint/experiment/collector.h"
#include "checkpoint/experiment/files.h"
#include "checkpoint/experiment/log_file.h"
#include "checkpoint/experiment/reading.h"
#include "decode/config/mentions.h"
#include "decode/json/canonical.h"
#include "decode/json/secrets.h"
#include "decode/logs/log.h"
#include "decode/mlflow/mlflow.h"
#include "model/experiments/names.h"
#include "model/words.h"
#include "util/clock.h"
#include "util/human.h"
#include "util/limits.h"
#include "util/location.h"
#include "util/text.h"
#include "util/utf8.h"
#include "util/words.h"

namespace ckptdb::experiment {
namespace {

using model::LogKind;

// A folder in which this many files in a row are no logs holds something else.
constexpr int kMostMisses = 32;

std::optional<std::pair<logs::Reader, LogKind>> reader_of(FileKind kind) {
  if (kind == FileKind::events) return {{logs::read_events, LogKind::tensorboard}};
  if (kind == FileKind::trainer_state) return {{logs::read_trainer_state, LogKind::trainer}};
  if (kind == FileKind::wandb) return {{logs::read_wandb, LogKind::wandb}};
  if (kind == FileKind::csv) return {{logs::read_csv, LogKind::csv}};
  if (kind == FileKind::json_lines) return {{logs::read_json_lines, LogKind::jsonl}};
  return std::nullopt;
}

class LogReader {
 public:
  LogReader(const storage::Directory& folder, const FileSet& files, const std::vector<std::int64_t>& steps,
            const model::Bookmarks& bookmarks)
      : context_(folder.context()),
        files_(files.files),
        bookmarks_(bookmarks),
        reading_(start_reading(folder, files, model::Subject::logs)),
        breaks_(breaks_around({}, steps)) {
    reading_.sampled.listed = steps;
  }

  model::Reading read() && {
    int misses = 0;
    for (const FoundFile& found : files_) {
      if (!reading_.fingerprint) break;
      if (found.kind == FileKind::mlflow_database) read_database(found);
      if (found.kind == FileKind::mlflow_meta) read_file_store(found);
      const bool is_text = found.kind == FileKind::csv || found.kind == FileKind::json_lines;
      if (!reader_of(found.kind) || (is_text && misses >= kMostMisses)) continue;
      const bool is_log = read_file(found);
      if (is_text) misses = is_log ? 0 : misses + 1;
    }
    read_again_where_others_restart();
    if (!reading_.sampled.is_thinned()) reading_.sampled.listed.clear();
    return std::move(reading_);
  }

 private:
  Collected collect_file(const FoundFile& found, const std::vector<std::int64_t>& breaks) const {
    GrowingFile file(found.file, *context_.source);
    const logs::Reader reader = reader_of(found.kind)->first;
    const bool may_keep_state = found.kind != FileKind::wandb || !context_.options.no_documents;
    if (!may_keep_state || found.file.entry().is_in_archive() ||
        reading_.modified_ms < (unix_seconds() - model::kBookmarkSeconds) * 1000)
      return collect([&](logs::Sink& sink) { return reader(file.input(), sink); }, breaks);
    const auto earlier = bookmarks_.find(escape_bytes(found.name));
    return collect_from_bookmark(file, reader, breaks,
                                 earlier != bookmarks_.end() ? std::string_view(earlier->second) : "");
  }

  // Returns false if the file is no log.
  bool read_file(const FoundFile& found) {
    Collected result = collect_file(found, breaks_);
    note(found, result);
    const bool is_text = found.kind == FileKind::csv || found.kind == FileKind::json_lines;
    if (result.curves.empty() &&
        (is_text || result.found == logs::Found::no_log || (!result.found && result.sink.settings.empty())))
      return false;
    for (const auto& [name, curve] : result.curves)
      starts_[name].emplace_back(curve.first().step, reading_.logs.size());
    if (result.sink.head.purged_from) starts_[""].emplace_back(*result.sink.head.purged_from, reading_.logs.size());
    if (std::ranges::any_of(result.curves, [](const auto& named) { return named.second.width > 1; }))
      thinned_.emplace_back(reading_.logs.size(), &found);
    add_log(found.name, reader_of(found.kind)->second, found.file.entry().modified_ns / 1'000'000, result);
    return true;
  }

  void read_again_where_others_restart() {
    for (const auto& [place, found] : thinned_) {
      std::vector<std::int64_t> wanted;
      for (const auto& [name, curve] : model::unpack(reading_.logs[place].curves)) {
        for (const std::string_view key : {std::string_view(name), std::string_view()}) {
          for (const auto& [step, other] : starts_[std::string(key)]) {
            if (other != place && (curve.splits_a_stretch(step) ||
                                   (step < INT64_MAX && step > curve.first().step && curve.splits_a_stretch(step + 1))))
              wanted.push_back(step);
          }
        }
      }
      if (wanted.empty() || !reading_.fingerprint) continue;
      const Collected again = collect_file(*found, breaks_around(breaks_, wanted));
      if (!again.found && model::is_storage_fault(again.found.error().cause)) return note(*found, again);
      reading_.logs[place].curves = model::pack(again.curves);
      reading_.logs[place].bookmark = again.bookmark;
    }
  }

  // A live database may be read in the middle of a write, which looks like damage.
  void read_database(const FoundFile& found) {
    const auto wal = std::ranges::find(files_, found.name + "-wal", &FoundFile::name);
    GrowingFile file(found.file, *context_.source);
    std::optional<GrowingFile> wal_file;
    if (wal != files_.end()) wal_file.emplace(wal->file, *context_.source);
    Collected all;
    const Result<> read = mlflow::read_database(
        file.input(), wal_file ? wal_file->input() : logs::Input{}, [&](const mlflow::ReadRun& read_run) {
          if (!all.found) return;
          Collected run = collect(read_run, breaks_);
          all.found = run.found;
          all.has_left_out_curves |= run.has_left_out_curves;
          if (run.found) add_log(found.name + '/' + run.sink.head.run_id, LogKind::mlflow, run.sink.head.ended_ms, run);
        });
    if (all.found && !read) all.found = fail(read.error());
    if (!all.found && all.found.error().cause == Cause::corrupt) {
      const Result<storage::Entry> now = context_.source->stat(found.file.location());
      if (now && now->modified_ns != found.file.entry().modified_ns)
        all.found = fail(Cause::changed, "The database was being written");
    }
    note(found, all);
  }

  // Each metric has a file of its own, so one metric's restart says nothing about the points of another.
  void read_file_store(const FoundFile& meta) {
    Collected run;
    const auto read_text = [&](const FoundFile& found, const auto& take) {
      const Result<Buffer> text = found.file.read_all(limits::kDocumentBytes);
      const Result<> read = text ? take(text->view()) : fail(text.error());
      if (!read) note(found, {fail(read.error())});
    };
    read_text(meta, [&](std::string_view text) {
      return mlflow::read_meta(text, run.sink.head).map([&](logs::Found found) { run.found = found; });
    });
    if (run.found == logs::Found::no_log) return;
    const auto count = static_cast<std::size_t>(std::ranges::count(files_, FileKind::mlflow_metric, &FoundFile::kind));
    for (const FoundFile& found : files_) {
      const std::string_view name = std::string_view(found.name).substr(found.name.find('/') + 1);
      if (found.kind == FileKind::mlflow_parameter) {
        read_text(found, [&](std::string_view text) {
          mlflow::add_parameter(name, text, run.sink);
          return Result<>();
        });
      }
      if (found.kind != FileKind::mlflow_metric || !reading_.fingerprint) continue;
      GrowingFile file(found.file, *context_.source);
      Collected metric = collect(
          [&](logs::Sink& sink) {
            return mlflow::read_metric(file.input(), name, sink).map([] { return logs::Found::log; });
          },
          breaks_, count);
      metric.has_left_out_curves |= run.curves.size() == Collector::kMostCurves;
      note(found, metric);
      if (metric.has_left_out_curves) break;
      run.curves.merge(metric.curves);
      run.sink.head.note_time(metric.sink.head.ended_ms);
    }
    add_log("", LogKind::mlflow, reading_.modified_ms, run);
  }

  void add_log(const std::string& name, LogKind kind, std::int64_t modified_ms, const Collected& result) {
    constexpr std::size_t kLongestRunName = 256;
    model::Log& log = reading_.logs.emplace_back(model::Log{escape_bytes(name), kind, result.sink.head, modified_ms});
    for (std::string* text : {&log.head.run_id, &log.head.run_name})
      *text = valid_utf8(text->substr(0, std::min(text->find('\n'), kLongestRunName)));
    if (!log.head.run_id.empty()) log.clues += '/' + model::telling_part(log.head.run_id) + '\n';
    if (!log.head.run_name.empty()) log.clues += model::telling_part(json::redact_name(log.head.run_name)) + '\n';
    log.curves = model::pack(result.curves);
    log.bookmark = result.bookmark;
    for (const auto& [curve_name, curve] : result.curves) {
      if (curve.width > 1) reading_.sampled.all_from = std::max(reading_.sampled.all_from, curve.last().step);
    }
    if (result.sink.settings.empty() || context_.options.no_documents) return;
    const Result<json::Document> raw = json::Document::parse(result.sink.settings);
    if (!raw) return;
    reading_.configs.push_back({log.name, json::to_redacted(raw->root())});
    const Result<json::Document> settings = json::Document::parse(reading_.configs.back().json);
    if (!settings) return;
    add_clues(settings->root(), log.clues);
    config::add_mentions(settings->root(),
                         name.empty() ? child_of(reading_.folder, "params") : child_of(reading_.folder, name),
                         reading_.mentions);
  }

  void note(const FoundFile& found, const Collected& result) {
    const storage::File& file = found.file;
    if (result.has_left_out_curves) {
      add_error(reading_, {Cause::limit,
                           fmt::format("Curves are left out: a log may have {}, with names of up to {} bytes",
                                       with_commas(Collector::kMostCurves), Collector::kLongestName),
                           file.location()});
    }
    if (!result.found) {
      // An unreadable `train.log` is most likely a job's printed output, and must not cost the folder its curves.
      const Cause cause = result.found.error().cause;
      const bool is_unread = cause == Cause::denied || cause == Cause::archived || cause == Cause::unsupported;
      if (!is_unread || !may_be_printed_output(file.entry().name))
        add_error(reading_, in_file(result.found, file.location()).error());
      return;
    }
    // Files with other names are often something else, such as a table of final results.
    if (*result.found == logs::Found::log || !words::kSureLog.has(lowercase(file.entry().name))) return;
    add_error(reading_,
              {Cause::unsupported,
               "The file gives no curves. A log needs a row or a JSON object on each line, with a column or key "
               "called step, global_step, iteration or epoch",
               file.location()});
  }

  const storage::RootContext& context_;
  const std::vector<FoundFile>& files_;
  const model::Bookmarks& bookmarks_;
  model::Reading reading_;
  std::vector<std::int64_t> breaks_;
  // The step at which each log starts each curve. The empty name has the steps from which logs purge.
  std::map<std::string, std::vector<std::pair<std::int64_t, std::size_t>>> starts_;
  std::vector<std::pair<std::size_t, const FoundFile*>> thinned_;
};

}  // namespace

model::Reading read_logs(const storage::Directory& folder, const FileSet& files, const std::vector<std::int64_t>& steps,
                         const model::Bookmarks& bookmarks) {
  return LogReader(folder, files, steps, bookmarks).read();
}

}  // namespace ckptdb::experiment
