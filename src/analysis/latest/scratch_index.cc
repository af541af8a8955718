#include "analysis/latest/scratch_index.h"

#include <fmt/format.h>

#include "db/connection/schema.h"
#include "db/queries/values.h"
#include "db/update/update.h"
#include "model/experiment.h"
#include "scan/scan.h"
#include "storage/open/open.h"
#include "util/location.h"
#include "util/result.h"

namespace ckptdb::analysis {

ScratchIndex::ScratchIndex(db::Connection* users_index, const std::string& location,
                           const model::OptionChanges& choices)
    : users_index_(users_index) {
  // The root includes the experiment, whose logs may show that the run diverged.
  root_ = root_for_path(users_index, location, choices);
  const std::string experiment(model::highest_home_of(location));
  if (root_.location.empty() || !is_within(experiment, root_.location)) root_.location = experiment;
  db::Update update(file(), "");
  db::register_root(update.connection(), root_);
  update.publish();
}

std::optional<std::string> ScratchIndex::scan(const std::vector<std::string>& locations, const std::string& project,
                                              const OlderSteps& hidden) {
  const auto open = [&](const std::string& location, const storage::SourceOptions& options) {
    return hidden.hide_in(storage::open(location, options));
  };
  const bool saw_everything =
      scan::update_index({.index_file = file(), .roots = locations, .also_read = project}, {.open_storage = open})
          .saw_everything;
  views_ = db::open_for_reading(file());
  sampler_.emplace(*views_);
  if (saw_everything) return std::nullopt;
  db::Statement row = views_->prepare("SELECT location, message FROM problems ORDER BY severity != 'error', location");
  return "Not everything could be read." + (row.step() ? fmt::format(" {}: {}", row.path(0), row.text(1)) : "");
}

SampleVerdict ScratchIndex::sample(const model::CheckpointFacts& checkpoint) {
  const RootStorage storage(root_);
  const Result<checkpoint::Survey> survey = storage.survey(checkpoint.location);
  if (!survey) return {SampleVerdict::Outcome::not_read, survey.error().message + "."};
  return sampler_->sample(checkpoint.id, *survey, storage.layout());
}

std::optional<std::string> ScratchIndex::known_fault_in_values(const model::CheckpointFacts& checkpoint) const {
  if (users_index_ == nullptr) return std::nullopt;
  if (auto fault = db::known_fault_of_files(*users_index_, *views_, checkpoint.location)) return fault;
  db::Statement row = users_index_->prepare(R"(
    SELECT not_good_because FROM checkpoints WHERE checkpoint = ? AND saved_at = ? AND file_bytes = ? AND scrubbed_at NOT NULL)");
  row.with(db::Path{checkpoint.location}, checkpoint.written_at, checkpoint.file_bytes);
  return row.step() ? row.optional_text(0) : std::nullopt;
}

}  // namespace ckptdb::analysis
