#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "decode/mlflow/foreign_database.h"
#include "decode/mlflow/mlflow.h"

namespace ckptdb::mlflow {
namespace {

constexpr std::size_t kMostRuns = 20'000;

// SQL has no NaN or infinity, so MLflow stores a flag for the first and the largest double for the second.
double stored_value(double value, bool is_nan) {
  using Limits = std::numeric_limits<double>;
  if (is_nan) return Limits::quiet_NaN();
  return std::abs(value) == Limits::max() ? std::copysign(Limits::infinity(), value) : value;
}

Result<logs::Found> read_run(ForeignDatabase& database, const model::LogHead& head, logs::Sink& sink) {
  using Row = ForeignDatabase::Row;
  sink.head = head;
  CKPTDB_TRY(database.select("SELECT key, value FROM params WHERE run_uuid = ?", head.run_id,
                             [&](const Row& row) { add_parameter(row.text(0), row.text(1), sink); }));
  CKPTDB_TRY(
      database.select("SELECT key, step, value, is_nan, timestamp FROM metrics WHERE run_uuid = ? ORDER BY rowid",
                      head.run_id, [&](const Row& row) {
                        const model::Point point{row.integer(1), stored_value(row.number(2), row.integer(3) != 0),
                                                 logs::as_time_ms(row.number(4))};
                        sink.head.note_time(point.time_ms);
                        sink.on_scalar(row.text(0), point, model::Axis::unstated);
                      }));
  return logs::Found::log;
}

}  // namespace

Result<> read_database(const logs::Input& file, const logs::Input& wal,
                       const std::function<void(const ReadRun&)>& on_run) {
  ForeignDatabase database = CKPTDB_TRY(ForeignDatabase::open(file, wal));
  std::vector<model::LogHead> runs;
  CKPTDB_TRY(database.select(R"(
    SELECT run_uuid, name, status, start_time, end_time FROM runs WHERE lifecycle_stage IS NOT 'deleted'
    ORDER BY rowid DESC LIMIT 20001)",
                             {}, [&](const ForeignDatabase::Row& row) {
                               model::LogHead& run = runs.emplace_back();
                               run.run_id = row.text(0).substr(0, 64);
                               run.run_name = row.text(1).substr(0, 256);
                               run.ending = ending_of(row.text(2));
                               for (const int column : {3, 4}) run.note_time(logs::as_time_ms(row.number(column)));
                             }));
  for (std::size_t i = std::min(runs.size(), kMostRuns); i-- > 0;) {
    if (!runs[i].run_id.empty()) on_run([&](logs::Sink& sink) { return read_run(database, runs[i], sink); });
  }
  if (runs.size() > kMostRuns)
    return fail(Cause::limit, "The database has over 20,000 runs, and the oldest are left out");
  return {};
}

}  // namespace ckptdb::mlflow
