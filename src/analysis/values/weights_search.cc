#include "analysis/values/weights_search.h"

#include <algorithm>
#include <optional>
#include <string>

#include "model/problem_codes.h"
#include "model/values.h"

namespace ckptdb::analysis {
namespace {

struct ScrubbedCheckpoint {
  std::int64_t id;
  std::string location;
  std::optional<std::string> weights_digest;
};

std::vector<ScrubbedCheckpoint> scrubbed_among(db::Connection& index, const std::vector<std::int64_t>& candidates,
                                               WeightsSearch& search) {
  std::vector<ScrubbedCheckpoint> scrubbed;
  db::Statement row = index.prepare(R"(
    SELECT checkpoint, weights_digest, scrubbed_at FROM checkpoints
    WHERE checkpoint_id = ? AND status = 'complete' AND min_param_count > 0)");
  for (const std::int64_t id : candidates) {
    if (!row.with(id).step()) continue;
    row.is_null(2) ? void(++search.unscrubbed) : scrubbed.push_back({id, row.path(0), row.optional_text(1)});
  }
  return scrubbed;
}

bool has_changed_values(db::Connection& index, std::string_view checkpoint) {
  return std::ranges::count(db::load_value_faults(index, checkpoint), to_string(model::Code::values_changed),
                            &db::ValueFault::code) > 0;
}

}  // namespace

WeightsSearch find_same_weights(db::Connection& index, const std::vector<std::int64_t>& candidates,
                                const std::vector<db::Parameter>& parameters) {
  model::WeightsDigest digest;
  for (const db::Parameter& parameter : parameters) digest.add(parameter.name, parameter.digest);
  WeightsSearch search;
  for (const ScrubbedCheckpoint& one : scrubbed_among(index, candidates, search)) {
    if (!one.weights_digest || one.weights_digest != digest.text()) continue;
    has_changed_values(index, one.location) ? void(++search.changed) : search.matches.push_back({one.id, {1, 1}});
  }
  return search;
}

WeightsSearch find_near_weights(db::Connection& index, const std::vector<std::int64_t>& candidates,
                                const std::vector<db::Parameter>& parameters, std::string_view own) {
  const WeightsComparer comparer(parameters);
  WeightsSearch search;
  for (const ScrubbedCheckpoint& one : scrubbed_among(index, candidates, search)) {
    if (one.location == own) continue;
    if (const auto similarity = comparer.compare(db::load_parameters(index, one.id, one.location)))
      search.matches.push_back({one.id, *similarity});
  }
  std::ranges::stable_sort(search.matches, std::greater(), [](const WeightsMatch& match) {
    return std::pair(match.similarity.similarity, match.similarity.identical_share);
  });
  return search;
}

}  // namespace ckptdb::analysis
