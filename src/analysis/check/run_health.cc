#include "analysis/check/run_health.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "db/queries/metrics.h"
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

Finding run_finding(const CheckpointRow& bad, model::Code code, const std::string& what, const CheckpointRow* good) {
  const std::string advice =
      good != nullptr ? fmt::format("The last good one is {}.", name_of(good->location)) : "There is no good one.";
  return {model::make_problem(code, std::string(bad.run()), what + " " + advice), bad.location,
          good != nullptr ? std::optional(good->location) : std::nullopt};
}

std::string_view describe_bad_status(Status status) {
  if (status == Status::incomplete) return "was never finished";
  if (status == Status::metadata_only) return "has no tensor data";
  return status == Status::damaged ? "is damaged" : "could not be read";
}

// Follows one metric from step to step.
struct MetricHistory {
  const CheckpointRow* bad_since = nullptr;  // Null while the metric is finite.
  double first_bad_value = 0;
  bool was_finite = false;
  bool has_recovered_from_nan = false;

  void add(const CheckpointRow& checkpoint, double value) {
    if (std::isfinite(value)) {
      has_recovered_from_nan |= bad_since != nullptr && std::isnan(first_bad_value);
      was_finite = true;
      bad_since = nullptr;
    } else if (bad_since == nullptr) {
      bad_since = &checkpoint;
      first_bad_value = value;
    }
  }

  // A metric that has recovered from NaN before does not count, since some jobs write NaN for "not measured".
  [[nodiscard]] bool has_diverged() const { return bad_since != nullptr && was_finite && !has_recovered_from_nan; }
};

std::string_view non_finite_text(double value) {
  if (std::isnan(value)) return "NaN";
  return value > 0 ? "inf" : "-inf";
}

std::optional<Finding> metric_finding(db::Connection& index, std::span<const CheckpointRow> series) {
  std::map<std::string, MetricHistory> histories;
  for (const CheckpointRow& checkpoint : series) {
    for (const auto& [name, value] : db::metrics_of(index, checkpoint.id)) histories[name].add(checkpoint, value);
  }
  const bool has_diverged =
      std::any_of(histories.begin(), histories.end(), [](auto& one) { return one.second.has_diverged(); });
  std::erase_if(histories,
                [&](auto& one) { return has_diverged ? !one.second.has_diverged() : !one.second.bad_since; });
  if (histories.empty()) return std::nullopt;

  const auto& [name, first] = *std::min_element(
      histories.begin(), histories.end(), [](auto& a, auto& b) { return a.second.bad_since < b.second.bad_since; });
  const std::span<const CheckpointRow> since(first.bad_since, std::to_address(series.end()));
  if (std::none_of(since.begin(), since.end(), [](const CheckpointRow& one) { return one.is_in_scope; }))
    return std::nullopt;
  std::string what = fmt::format("{} has been {} since {}", name, non_finite_text(first.first_bad_value),
                                 name_of(first.bad_since->location));
  if (histories.size() > 1)
    what += fmt::format(", and {} more {} not finite", histories.size() - 1, histories.size() > 2 ? "are" : "is");
  if (has_diverged) {
    return run_finding(*first.bad_since, model::Code::metric_diverged, what + ".",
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
  return run_finding(newest, model::Code::newest_is_bad,
                     fmt::format("{} {}.", name_of(newest.location), describe_bad_status(newest.status)), good);
}

std::vector<Finding> find_non_finite_metrics(db::Connection& index, std::span<const CheckpointRow> checkpoints) {
  const std::set<std::int64_t> non_finite = db::checkpoints_with_non_finite_metrics(index);
  std::vector<Finding> findings;
  for (const std::span<const CheckpointRow> series : by_series(checkpoints)) {
    if (std::none_of(series.begin(), series.end(), [&](auto& one) { return non_finite.contains(one.id); })) continue;
    if (std::optional<Finding> finding = metric_finding(index, series)) findings.push_back(std::move(*finding));
  }
  return findings;
}

}  // namespace ckptdb::analysis
