#include "cli/output/reclaim_summary.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <map>
#include <ranges>
#include <set>

#include "cli/output/cells.h"
#include "cli/output/terminal.h"
#include "model/health/run_facts.h"
#include "util/human.h"
#include "util/location.h"
#include "util/text.h"
#include "util/utf8.h"

namespace ckptdb::cli {
namespace {

class ReclaimSummary {
 public:
  ReclaimSummary(const analysis::ReclaimPlan& plan, const ShortPaths& shorten, bool shows_all)
      : plan_(plan), shorten_(shorten), shows_all_(shows_all) {}

  void say(std::string_view text, Style style = Style::plain, std::size_t indent = 0) const {
    std::string lines = paragraph(text, indent, terminal_, style);
    lines.pop_back();
    note(lines);
  }

  void say_total() const {
    if (plan_.reclaimable.empty()) return say("Nothing to reclaim.", Style::bold);
    std::int64_t size = 0;
    std::int64_t freed = 0;
    std::set<const analysis::CheckpointRow*> whole;
    std::set<const analysis::CheckpointRow*> stripped;
    for (const analysis::Reclaimable& one : plan_.reclaimable) {
      (one.reason == analysis::Reason::optimizer ? stripped : whole).insert(one.checkpoint);
      size = saturating_plus(size, one.file_bytes);
      freed = saturating_plus(freed, one.freed_bytes);
    }
    const std::string linked =
        freed < size ? fmt::format(" of their {}; the rest is shared through links", human_bytes(size)) : "";
    std::vector<std::string> what;
    if (!whole.empty()) what.push_back(counted(std::ssize(whole), "checkpoint"));
    if (!stripped.empty()) what.push_back("the optimizer state of " + counted(std::ssize(stripped), "checkpoint"));
    say(fmt::format("Deleting {} would free {}{}. ckptdb deletes nothing itself.", joined(what, " and "),
                    human_bytes(freed), linked),
        Style::bold);
  }

  void say_owners() const {
    std::map<std::string, std::int64_t> freed;
    for (const analysis::Reclaimable& one : plan_.reclaimable)
      freed[one.checkpoint->owner.value_or("no owner")] += one.freed_bytes;
    std::vector<std::pair<std::string, std::int64_t>> largest(freed.begin(), freed.end());
    std::ranges::stable_sort(largest, std::greater(), [](const auto& one) { return one.second; });
    std::vector<std::string> shares;
    for (const auto& [owner, bytes] : largest | std::views::take(shows_all_ ? INT_MAX : 10))
      shares.push_back(fmt::format("{} {}", owner, human_bytes(bytes)));
    if (shares.size() < largest.size()) shares.emplace_back("… (see --all)");
    if (shares.size() > 1) say(fmt::format("By owner: {}.", joined(shares, ", ")));
  }

  void say_unknown_names(const analysis::ReclaimRequest& request, db::Connection& index,
                         const analysis::Scope& scope) const {
    std::set<std::string> asked;
    for (const auto& [location, choice] : plan_.choices) {
      if (choice.rule == nullptr || !choice.rule->rules) continue;
      for (const analysis::BestRule& best : choice.rule->rules->keep.best) asked.insert(best.metric);
    }
    const auto metrics =
        asked.empty() ? std::vector<std::string>() : analysis::names_in(index, scope, "name", "metrics");
    for (const std::string& metric : asked) {
      if (std::ranges::count(metrics, metric) > 0) continue;
      say(fmt::format("No checkpoint here has the metric '{}', so all are kept.{}", metric,
                      did_you_mean(metric, metrics)),
          Style::yellow);
    }
    if (!request.owner) return;
    const std::vector<std::string> owners = analysis::names_in(index, scope, "owner", "checkpoints");
    if (std::ranges::count(owners, *request.owner) > 0) return;
    say(fmt::format("No checkpoint here has the owner '{}'.{}", *request.owner, did_you_mean(*request.owner, owners)),
        Style::yellow);
  }

  void say_held() const {
    if (!plan_.held.empty()) say("Not listed, because deleting them is not proved safe:");
    for (const auto& [hold, checkpoints] : plan_.held) {
      const analysis::HoldInfo& info = analysis::info_of(hold);
      const std::string heading = fmt::format("{} {}:", with_commas(std::ssize(checkpoints)), info.why);
      if (shows_all_) {
        say(heading, Style::plain, 2);
        for (const analysis::HeldCheckpoint& one : checkpoints) say(describe(one), Style::plain, 4);
      } else {
        const std::string_view more = checkpoints.size() > 1 ? ", … (see --all)" : "";
        say(fmt::format("{} {}{}", heading, describe(checkpoints.front()), more), Style::plain, 2);
      }
      say(info.overrule, Style::dim, 4);
    }
  }

  void say_doubted() const {
    if (plan_.mismatched_runs.empty()) return;
    say(fmt::format("Nothing is listed for {} where storage and the index differ. Run `ckptdb index` first:",
                    counted(std::ssize(plan_.mismatched_runs), "run")),
        Style::yellow);
    const std::size_t shown = std::min<std::size_t>(plan_.mismatched_runs.size(), shows_all_ ? SIZE_MAX : 10);
    for (std::size_t i = 0; i < shown; ++i) {
      say(fmt::format("{}: {}", shorten_(plan_.mismatched_runs[i].run), plan_.mismatched_runs[i].why), Style::plain, 2);
    }
    if (shown < plan_.mismatched_runs.size()) say("… (see --all)", Style::plain, 2);
  }

  void say_warnings(std::int64_t now) const {
    if (plan_.oldest_scan_at && !model::is_recent(plan_.oldest_scan_at, now)) {
      say(fmt::format("The last scan was {} ago, and symlinks made since in other directories are unknown. Run `ckptdb "
                      "index` before you delete.",
                      human_age(*plan_.oldest_scan_at, now)),
          Style::yellow);
    }
    const auto needs_quoting = [](const analysis::Reclaimable& one) {
      return printable(one.path) != one.path || one.path.find_first_of(" \"'\\*?[") != std::string::npos;
    };
    if (std::any_of(plan_.reclaimable.begin(), plan_.reclaimable.end(), needs_quoting)) {
      say("Some paths have characters that a shell would split or expand. Pass them on only with --print0 and xargs "
          "-0.",
          Style::yellow);
    }
    if (std::ranges::any_of(plan_.reclaimable, is_url, &analysis::Reclaimable::path)) {
      say("Some paths are URLs. `rm -rf` leaves those in place and still exits with 0. Pass them to `gcloud storage rm "
          "-r` or `aws s3 rm --recursive`.",
          Style::yellow);
    }
  }

  void say_unsearched(const std::vector<db::Root>& roots) const {
    for (const db::Root& root : roots) {
      if (plan_.reclaimable.empty() || !(root.options.no_documents || root.options.no_logs)) continue;
      say(root.options.no_documents
              ? fmt::format("{} is indexed with --no-documents, so a checkpoint that its configs name may be listed.",
                            root.location)
              : fmt::format("{} is indexed with --no-logs, so a run that diverged may look good.", root.location),
          Style::yellow);
    }
  }

 private:
  [[nodiscard]] std::string describe(const analysis::HeldCheckpoint& one) const {
    return (one.is_optimizer ? "the optimizer state of " : "") + shorten_(one.location) +
           (one.detail.empty() ? "" : fmt::format(" ({})", shorten_(one.detail)));
  }

  const analysis::ReclaimPlan& plan_;
  const ShortPaths& shorten_;
  bool shows_all_;
  Terminal terminal_ = Terminal::of(STDERR_FILENO);
};

}  // namespace

void note_reclaim_summary(const analysis::ReclaimPlan& plan, const analysis::ReclaimRequest& request,
                          db::Connection& index, const analysis::Scope& scope, bool shows_all) {
  const ShortPaths shorten(scope);
  const ReclaimSummary summary(plan, shorten, shows_all);
  summary.say_total();
  summary.say_owners();
  summary.say_held();
  summary.say_doubted();
  summary.say_warnings(request.now);
  summary.say_unsearched(scope.roots);
  summary.say_unknown_names(request, index, scope);
  if (plan.optimizer_bytes > 0) {
    summary.say(fmt::format(
        "Optimizer state takes {} in {} that {}. It is needed only to resume from {}: see --keep-optimizer.",
        human_bytes(plan.optimizer_bytes), counted(plan.optimizer_checkpoints, "older checkpoint"),
        plan.optimizer_checkpoints == 1 ? "stays" : "stay", plan.optimizer_checkpoints == 1 ? "it" : "them"));
  }
  const analysis::PolicyRule& first = request.policy.rules.front();
  if (request.policy.file.empty() && first.rules->keep.empty() && !first.rules->keep_optimizer) {
    summary.say("With no --keep rule, only abandoned saves are listed. Try --keep-last 3.", Style::dim);
  }
}

void note_idle_rules(db::Connection& index, const analysis::Policy& policy) {
  const analysis::Rulebook rulebook(index, policy);
  for (const std::string& warning : rulebook.warnings()) note("warning: " + printable(warning));
}

}  // namespace ckptdb::cli
