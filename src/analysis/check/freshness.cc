#include "analysis/check/freshness.h"

#include <fmt/format.h>

#include <algorithm>

#include "db/scan_times.h"
#include "model/problem_codes.h"
#include "util/human.h"
#include "util/location.h"

namespace ckptdb::analysis {
namespace {

// The part of `top` that has been unreadable for longest, or null.
const Finding* oldest_unread_part(const std::vector<Finding>& findings, const std::string& top) {
  const Finding* oldest = nullptr;
  for (const Finding& finding : findings) {
    const model::Problem& problem = finding.problem;
    if (!model::info_of(problem.code).is_storage_fault && problem.code != model::Code::root_missing) continue;
    if (!is_within(problem.location, top) && !is_within(top, problem.location)) continue;
    if (oldest == nullptr || finding.first_seen_at < oldest->first_seen_at) oldest = &finding;
  }
  return oldest;
}

std::optional<std::string> why_stale(const std::string& top, const db::ScanTimes& scans, const HealthRequest& request,
                                     const std::vector<Finding>& findings) {
  const auto is_too_old = [&](Amount time) { return !time || request.now - *time > *request.max_age_seconds; };
  const Amount scanned_at = scans.last_scan(top);
  if (scanned_at > request.now + db::kClockSkewSeconds) {
    return fmt::format("Its last scan is dated {} from now. Check the clocks, and run `ckptdb index`.",
                       human_age(request.now, *scanned_at));
  }
  // A part that has only just become unreadable has a finding of its own, and the scans are running.
  const Finding* unread = oldest_unread_part(findings, top);
  if (unread != nullptr && is_too_old(unread->first_seen_at)) {
    return fmt::format("Scans have been unable to read {} for {}. Make it readable, or leave it out.",
                       unread->problem.location, human_age(unread->first_seen_at, request.now));
  }
  if (!is_too_old(scanned_at)) return std::nullopt;
  const std::string what = scanned_at
                               ? fmt::format("The last scan of it was {} ago", human_age(*scanned_at, request.now))
                               : "No scan has covered all of it";
  return what + ". Run `ckptdb index`, and see why the scheduled scan did not succeed.";
}

}  // namespace

void check_freshness(db::Connection& index, const Scope& scope, const HealthRequest& request, HealthReport& report) {
  std::vector<Finding> stale;
  const auto add_stale = [&](const std::string& location, std::string message) {
    stale.push_back({model::make_problem(model::Code::stale_index, location, std::move(message)), request.now});
  };
  if (request.max_age_seconds && scope.roots.empty()) {
    add_stale(index.file(), "The index has no roots. Run `ckptdb index`.");
  }
  const db::ScanTimes scans(index);
  for (const db::Root& root : scope.roots) {
    const std::string& top = scope.contains(root.location) ? root.location : *scope.location;
    if (const Amount seen = scans.last_scan(top)) {
      report.oldest_scan_at = std::min(report.oldest_scan_at.value_or(*seen), *seen);
    }
    if (!request.max_age_seconds) continue;
    if (auto reason = why_stale(top, scans, request, report.findings)) add_stale(top, std::move(*reason));
  }
  report.findings.insert(report.findings.end(), stale.begin(), stale.end());
}

}  // namespace ckptdb::analysis
