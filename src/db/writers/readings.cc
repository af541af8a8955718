#include "db/writers/readings.h"

#include <fmt/format.h>

#include <algorithm>

#include "db/writers/owned_tables.h"
#include "db/writers/writer.h"
#include "util/location.h"
#include "util/text.h"

namespace ckptdb::db {
namespace {

std::string steps_as_text(const std::vector<std::int64_t>& steps) {
  std::string text;
  for (const std::int64_t step : steps) (text += std::to_string(step)) += ' ';
  return text;
}

}  // namespace

model::Reading reading_in(const Statement& row) {
  model::Reading reading{.folder = row.path(1),
                         .subject = row.text(3) == "logs" ? model::Subject::logs : model::Subject::configs,
                         .fingerprint = row.amount(2),
                         .clues = std::string(row.text(7)),
                         .modified_ms = row.integer(6)};
  reading.sampled.all_from = row.amount(5).value_or(INT64_MIN);
  for (const std::string_view part : split(row.text(4), ' ')) {
    if (const Amount step = parse_digits(part)) reading.sampled.listed.push_back(*step);
  }
  return reading;
}

std::int64_t prepare_reading(Connection& index, const model::Reading& reading) {
  const Path folder{reading.folder};
  const std::string_view subject = to_string(reading.subject);
  index.cached("INSERT INTO _reading (path, subject) VALUES (?, ?) ON CONFLICT DO UPDATE SET fingerprint = NULL")
      .run(folder, subject);
  index.cached("INSERT OR IGNORE INTO _stale_place VALUES (?)").run(folder);
  const std::int64_t id =
      index.cached("SELECT id FROM _reading WHERE path = ? AND subject = ?").integer_for(folder, subject).value_or(0);
  for (const OwnedTable& table : owned_tables()) {
    const bool is_replaced = reading.fingerprint || table.replaced_by == ReadQuality::failed;
    if (table.owner == Owner::reading && is_replaced) delete_owned_rows(index, table, {id});
  }
  if (!reading.fingerprint) return id;
  const model::SampledSteps& sampled = reading.sampled;
  index.execute_cached(R"(
    UPDATE _reading SET fingerprint = ?2, sampled_steps = ?3, exact_from = ?4, modified_ms = ?5, clues = ?6 WHERE id = ?1;
    DELETE FROM _log_link WHERE reading_id = ?1)",
                       id, reading.fingerprint, steps_as_text(sampled.listed),
                       sampled.is_thinned() ? Amount(sampled.all_from) : std::nullopt, reading.modified_ms,
                       reading.clues);
  return id;
}

void store_reading(Connection& index, const model::Reading& reading) {
  if (!reading.has_files)
    return index.cached("DELETE FROM _reading WHERE path = ? AND subject = ?")
        .run(Path{reading.folder}, to_string(reading.subject));
  const std::int64_t id = prepare_reading(index, reading);
  for (const model::Problem& problem : reading.problems) add_problem(index, problem, std::nullopt, -id);
  if (!reading.fingerprint) return;
  for (const model::Document& config : reading.configs) {
    index.cached("INSERT OR REPLACE INTO _config_file VALUES (?, ?, ?)")
        .run(id, config.name, json_id(index, config.json));
  }
  add_mentions(index, reading.mentions, MentionOwner::reading, id);
  for (std::size_t number = 0; number < reading.logs.size(); ++number)
    store_log(index, id, number, reading.logs[number]);
}

void store_log(Connection& index, std::int64_t reading_id, std::size_t number, const model::Log& log) {
  const model::LogHead& head = log.head;
  index.cached("INSERT INTO _log VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, nullif(?, x''))")
      .run(reading_id, number, log.name, static_cast<int>(log.kind), head.started_ms, head.ended_ms, head.not_before_ms,
           log.modified_ms, head.purged_from, head.run_id, static_cast<int>(head.ending), log.clues, Blob{log.curves},
           Blob{log.bookmark});
}

void drop_old_bookmarks(Connection& index, std::int64_t now) {
  index.execute(R"(
    UPDATE _log SET bookmark = NULL
    WHERE bookmark NOT NULL AND (SELECT modified_ms FROM _reading WHERE id = reading_id) < ?1 * 1000)",
                now - model::kBookmarkSeconds);
}

bool has_log_that_ends_badly(Connection& index) {
  const auto ends_badly = [](const auto& named) {
    return !named.second.last().is_finite() && model::names_a_rating(named.first);
  };
  Statement row = index.prepare("SELECT curves FROM _log");
  while (row.step()) {
    if (std::ranges::any_of(model::unpack(row.text(0)), ends_badly)) return true;
  }
  return false;
}

void drop_configs_within(Connection& index, const std::string& root) {
  index.execute(fmt::format(R"(
    DELETE FROM _reading WHERE subject = 'configs' AND {0};
    DELETE FROM _config_file WHERE reading_id IN (SELECT id FROM _reading WHERE {0});
    UPDATE _log SET clues = '', bookmark = NULL WHERE reading_id IN (SELECT id FROM _reading WHERE {0}))",
                            within("path")),
                Path{root});
}

}  // namespace ckptdb::db
