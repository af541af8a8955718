#include "analysis/reclaim/symlink_holds.h"

#include <filesystem>
#include <system_error>
#include <utility>
#include <vector>

#include "util/location.h"

namespace ckptdb::analysis {
namespace {

std::filesystem::path trace_path(const std::filesystem::path& absolute, std::vector<std::string>& needed,
                                 int& hops_left) {
  std::filesystem::path reached;
  for (const std::filesystem::path& part : absolute) {
    if (part.empty() || part == ".") continue;
    if (part == "..") needed.push_back(reached.string());
    reached = part == ".." ? reached.parent_path() : reached / part;
    std::error_code not_a_link;
    const std::filesystem::path target = std::filesystem::read_symlink(reached, not_a_link);
    if (not_a_link || hops_left-- <= 0) continue;
    needed.push_back(reached.string());
    reached = trace_path(reached.parent_path() / target, needed, hops_left);
  }
  return reached;
}

// A symlink needs its target, each symlink on the way there, and each directory that the path leaves by `..`.
std::vector<std::string> paths_needed_by(const std::string& symlink) {
  std::vector<std::string> needed;
  int hops_left = 40;  // Linux follows no more than this.
  const std::filesystem::path target = trace_path(symlink, needed, hops_left);
  needed.push_back(target.string());
  return needed;
}

}  // namespace

SymlinkHolds::SymlinkHolds(Selection& selection) {
  for (const CheckpointRow& row : selection.rows) {
    if (selection.decision_for(row).is_candidate) candidates_.emplace(row.location, &selection.decision_for(row));
  }
}

std::set<std::string> SymlinkHolds::apply_indexed_targets(db::Connection& index) {
  std::set<std::string> symlinks;
  if (candidates_.empty()) return symlinks;
  for (db::Statement select = index.prepare("SELECT symlink, target FROM symlinks"); select.step();) {
    std::string symlink = select.path(0);
    hold_candidates_containing(select.path(1), symlink);
    symlinks.insert(std::move(symlink));
  }
  return symlinks;
}

void SymlinkHolds::apply_current_targets(const std::set<std::string>& symlinks) {
  if (candidates_.empty()) return;
  for (const std::string& symlink : symlinks) {
    for (const std::string& needed : paths_needed_by(symlink)) hold_candidates_containing(needed, symlink);
  }
}

void SymlinkHolds::hold_candidates_containing(std::string_view needed, std::string_view symlink) {
  for (; !is_top(needed); needed = parent_of(needed)) {
    const auto found = candidates_.find(needed);
    if (found != candidates_.end() && !is_within(symlink, needed))
      *found->second = {.held = Held{Hold::linked_to, std::string(symlink)}};
  }
}

}  // namespace ckptdb::analysis
