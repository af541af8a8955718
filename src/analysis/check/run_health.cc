#include "analysis/check/run_health.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "model/problem_codes.h"
#include "util/location.h"
#include "util/text.h"

namespace ckptdb::analysis {
namespace {

using model::Severity;
using model::Status;

const CheckpointRow* last_complete(std::span<const CheckpointRow> series) {
  const auto found = std::find_if(series.rbegin(), series.rend(),
                                  [](const CheckpointRow& one) { return one.status == Status::complete; });
  return found != series.rend() ? &*found : nullptr;
}

Finding about_run(const CheckpointRow& culprit, model::Code code, const std::string& what, const CheckpointRow* good) {
  const std::string way_back =
      good != nullptr ? fmt::format("The last good one is {}.", name_of(good->location)) : "There is no good one.";
  return {model::make_problem(code, std::string(culprit.run()), what + " " + way_back), culprit.location,
          good != nullptr ? std::optional(good->location) : std::nullopt};
}

std::string_view how_it_is_bad(Status status) {
  if (status == Status::incomplete) return "was never finished";
  if (status == Status::metadata_only) return "has no tensor data";
  return status == Status::damaged ? "is damaged" : "could not be read";
}

// One metric, followed from step to step.
struct MetricCourse {
  const CheckpointRow* bad_since = nullptr;  // Null while it is finite.
  std::string spelling;
  bool was_finite = false;
  bool has_recovered_from_nan = false;

  void add(const CheckpointRow& checkpoint, std::string_view non_finite) {
    if (non_finite.empty()) {
      has_recovered_from_nan |= bad_since != nullptr && spelling == "NaN";
      was_finite = true;
      bad_since = nullptr;
    } else if (bad_since == nullptr) {
      bad_since = &checkpoint;
      spelling = non_finite == "nan" ? "NaN" : non_finite;
    }
  }

  // Some jobs write NaN for "not measured at this step".
  [[nodiscard]] bool has_turned() const { return bad_since != nullptr && was_finite && !has_recovered_from_nan; }
};

std::optional<Finding> metric_finding(db::Connection& index, std::span<const CheckpointRow> series) {
  std::map<std::string, MetricCourse> courses;
  db::Statement& select = index.cached("SELECT name, non_finite FROM _metric WHERE checkpoint_id = ?");
  for (const CheckpointRow& checkpoint : series) {
    for (select.with(checkpoint.id); select.step();)
      courses[std::string(select.text(0))].add(checkpoint, select.text(1));
  }
  const bool has_turned =
      std::any_of(courses.begin(), courses.end(), [](auto& one) { return one.second.has_turned(); });
  std::erase_if(courses, [&](auto& one) { return has_turned ? !one.second.has_turned() : !one.second.bad_since; });
  if (courses.empty()) return std::nullopt;

  const auto& [name, first] = *std::min_element(
      courses.begin(), courses.end(), [](auto& a, auto& b) { return a.second.bad_since < b.second.bad_since; });
  const std::span<const CheckpointRow> since(first.bad_since, std::to_address(series.end()));
  if (std::none_of(since.begin(), since.end(), [](const CheckpointRow& one) { return one.is_in_scope; }))
    return std::nullopt;
  std::string what = fmt::format("{} has been {} since {}", name, first.spelling, name_of(first.bad_since->location));
  if (courses.size() > 1)
    what += fmt::format(", and {} more {} not finite", courses.size() - 1, courses.size() > 2 ? "are" : "is");
  if (has_turned) {
    return about_run(*first.bad_since, model::Code::metric_diverged, what + ".",
                     last_complete(series.first(series.size() - since.size())));
  }
  return Finding{model::make_problem(model::Code::metric_not_finite, std::string(series.front().run()),
                                     what + ". That may only mean that it was not measured."),
                 first.bad_since->location};
}

}  // namespace

std::optional<Finding> newest_is_bad(std::span<const CheckpointRow> series) {
  const CheckpointRow& newest = series.back();
  const CheckpointRow* good = last_complete(series);
  if (!newest.step || !newest.is_in_scope || (good != nullptr && good->step == newest.step)) return std::nullopt;
  // A copy of the metadata alone was never meant to be restored.
  if (good == nullptr && newest.status == Status::metadata_only) return std::nullopt;
  return about_run(newest, model::Code::newest_is_bad,
                   fmt::format("{} {}.", name_of(newest.location), how_it_is_bad(newest.status)), good);
}

std::vector<Finding> metrics_gone_bad(db::Connection& index, std::span<const CheckpointRow> checkpoints) {
  std::set<std::int64_t> suspects;
  db::Statement select = index.prepare("SELECT DISTINCT checkpoint_id FROM _metric WHERE non_finite IS NOT NULL");
  while (select.step()) suspects.insert(select.integer(0));
  std::vector<Finding> findings;
  for (const std::span<const CheckpointRow> series : by_series(checkpoints)) {
    if (std::none_of(series.begin(), series.end(), [&](auto& one) { return suspects.contains(one.id); })) continue;
    if (std::optional<Finding> finding = metric_finding(index, series)) findings.push_back(std::move(*finding));
  }
  return findings;
}

}  // namespace ckptdb::analysis
