#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "decode/logs/log.h"

// Readers of MLflow's two stores. Neither reads a run's tags, which describe its environment.
namespace ckptdb::mlflow {

// The file store has a directory for each run. `meta` is the text of its `meta.yaml`. A deleted run is no log.
Result<logs::Found> read_meta(std::string_view meta, model::LogHead& head);

// A file in `metrics/` has a line `TIME VALUE STEP` for each point.
Result<> read_metric(const logs::Input& input, std::string_view name, logs::Sink& sink);

// MLflow keeps every parameter as the text that Python printed. Adds one to `sink.settings`.
void add_parameter(std::string_view name, std::string_view text, logs::Sink& sink);

// The status as the file store numbers it, or as the database names it.
model::Ending ending_of(std::string_view status);

// Calls `on_run` for each run in an `mlflow.db` that is not deleted. Its argument reads that run into a sink, and may
// be called more than once. `wal` is the database's write-ahead log, and may be empty. Nothing is locked or written.
using ReadRun = std::function<Result<logs::Found>(logs::Sink&)>;
Result<> read_database(const logs::Input& file, const logs::Input& wal,
                       const std::function<void(const ReadRun&)>& on_run);

}  // namespace ckptdb::mlflow
