#include "checkpoint/steady_read.h"

#include <algorithm>

#include "checkpoint/reader.h"
#include "model/problem_codes.h"
#include "util/clock.h"

namespace ckptdb::checkpoint {
namespace {

using model::Status;

bool may_be_changing(const model::Checkpoint& record) {
  // A file that was replaced since it was listed is read at the wrong length, and seems corrupt.
  const auto changed = [](const model::Problem& problem) {
    return problem.code == model::Code::changed_during_scan || problem.code == model::Code::corrupt_file ||
           problem.code == model::Code::no_items;
  };
  return record.health.status == Status::damaged ||
         std::any_of(record.health.problems.begin(), record.health.problems.end(), changed);
}

// Gives a writer that was active a moment ago the time to show it.
void wait_if_just_changed(const Tally& tally) {
  constexpr std::int64_t kQuietNanoseconds = 200'000'000;
  const std::int64_t age = unix_nanoseconds() - tally.newest_changed_ns;
  if (age >= 0 && age < kQuietNanoseconds) sleep_nanoseconds(kQuietNanoseconds - age);
}

void mark_as_changing(model::Checkpoint& record) {
  record.fingerprint.reset();
  record.health = {Status::incomplete,
                   {model::make_problem(
                       model::Code::still_changing, record.location,
                       "Its files kept changing during the scan: it is being written, copied or deleted. The next scan "
                       "looks again.")}};
  for (model::Item& item : record.items) {
    if (item.status != Status::complete) item.status = Status::incomplete;
  }
}

}  // namespace

Result<model::Checkpoint> read_when_steady(const Survey& survey, const Layout& layout) {
  model::Checkpoint record = read(survey, layout);
  std::optional<Survey> latest;
  for (int looks_left = 3; may_be_changing(record); --looks_left) {
    const Tally& before = latest ? latest->tally : survey.tally;
    wait_if_just_changed(before);
    Survey again = CKPTDB_TRY(survey_again(survey.place, layout));
    // A file that was replaced by one of the same size and times leaves the fingerprint as it was.
    const bool met_replaced_file =
        !latest && std::any_of(record.health.problems.begin(), record.health.problems.end(),
                               [](const model::Problem& one) { return one.code == model::Code::changed_during_scan; });
    if (again.tally.fingerprint() == before.fingerprint() && !met_replaced_file) break;
    if (looks_left == 0) {
      mark_as_changing(record);
      break;
    }
    record = read(latest.emplace(std::move(again)), layout);
  }
  return record;
}

}  // namespace ckptdb::checkpoint
