#include "analysis/diff/listed_tree.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <utility>

#include "checkpoint/archives.h"
#include "checkpoint/grouping.h"
#include "checkpoint/locate.h"
#include "checkpoint/names.h"
#include "checkpoint/owned_files.h"
#include "util/location.h"
#include "util/text.h"

namespace ckptdb::analysis {
namespace {

template <typename Map>
bool has_key_within(const Map& map, const std::string& location) {
  const auto below = map.lower_bound(child_of(location, ""));
  return map.contains(location) || (below != map.end() && is_within(below->first, location));
}

// An archive gives a link's target as it was written, which may be relative to the link's directory.
std::string target_of(const storage::Entry& entry, std::string directory) {
  if (!entry.is_link()) return "";
  const std::string& written = entry.detail->link_target;
  if (written.starts_with('/')) return written;
  for (const std::string_view part : split(written, '/')) {
    if (part.empty() || part == ".") continue;
    directory = part == ".." ? std::string(parent_of(directory)) : child_of(directory, part);
  }
  return directory;
}

// The top, and each folder below it that holds all that the tree has.
std::vector<std::string> lone_folders(const ListedTree& tree) {
  constexpr std::size_t kMostLevels = 32;
  std::optional<std::string_view> common;
  const auto widen = [&](std::string_view directory) {
    if (!common) common = directory;
    while (!is_within(directory, *common) && *common != tree.top) common = parent_of(*common);
  };
  for (const std::string& file : std::views::keys(tree.files)) widen(parent_of(file));
  for (const std::string& link : std::views::keys(tree.links)) widen(parent_of(link));
  for (const std::string& gap : std::views::keys(tree.unread)) widen(gap);
  for (const std::string& save : std::views::keys(tree.checkpoints)) widen(save);

  std::vector<std::string> folders;
  for (std::string_view one = common.value_or(tree.top); one.size() > tree.top.size(); one = parent_of(one))
    folders.emplace_back(one);
  folders.push_back(tree.top);
  std::ranges::reverse(folders);
  folders.resize(std::min(folders.size(), kMostLevels));
  return folders;
}

// Two runs that each hold one step must not be paired if the steps are different ones.
bool are_other_steps(std::string_view a, std::string_view b) {
  const auto has_step = [](std::string_view one) { return checkpoint::parse_step(name_of(one)).step.has_value(); };
  return name_of(a) != name_of(b) && has_step(a) && has_step(b);
}

std::int64_t shared_files(const ListedTree& a, const std::string& a_top, const ListedTree& b,
                          const std::string& b_top) {
  constexpr std::size_t kSampledFiles = 1024;
  const bool is_a_smaller = a.files.size() <= b.files.size();
  const auto sample = std::views::keys((is_a_smaller ? a : b).files) | std::views::take(kSampledFiles);
  return std::ranges::count_if(sample, [&](const std::string& file) {
    return is_a_smaller ? b.files.contains(child_of(b_top, relative_to(file, a_top)))
                        : a.files.contains(child_of(a_top, relative_to(file, b_top)));
  });
}

// Returns whether the trees share any path.
bool align_tops(ListedTree& a, ListedTree& b) {
  const std::vector<std::string> first = lone_folders(a);
  const std::vector<std::string> second = lone_folders(b);
  std::int64_t most = 0;
  std::size_t fewest_levels = 0;
  for (std::size_t i = 0; i < first.size(); ++i) {
    for (std::size_t j = 0; j < second.size(); ++j) {
      if (i > 0 && j > 0 && are_other_steps(first[i], second[j])) continue;
      const std::int64_t shared = shared_files(a, first[i], b, second[j]);
      if (shared < most || (shared == most && i + j >= fewest_levels)) continue;
      most = shared;
      fewest_levels = i + j;
      a.top = first[i];
      b.top = second[j];
    }
  }
  return most > 0;
}

}  // namespace

ListedTree::ListedTree(const std::string& location, const model::RootOptions& options)
    : top(location), storage_({location, options}) {}

Result<bool> ListedTree::is_tree() const {
  storage::Source& source = storage_.source();
  const storage::Entry entry = CKPTDB_TRY(source.stat(top));
  const bool can_be_listed = entry.kind == storage::Kind::directory ||
                             CKPTDB_TRY(checkpoint::open_archive(storage_.context(), {source, top, entry})) != nullptr;
  return can_be_listed && checkpoint::enclosing_checkpoint(source, top, storage_.layout()) == top;
}

void ListedTree::list() {
  const std::shared_ptr<void> sweep = storage_.source().expect_walk(top);
  visit(std::make_unique<storage::Directory>(storage_.context(), top));
}

bool ListedTree::has_cold_files() const {
  return std::ranges::any_of(std::views::values(files), [](const File& file) { return file.stored.entry().is_cold(); });
}

std::string ListedTree::location_of(std::string_view path) const { return path == "." ? top : child_of(top, path); }

std::string ListedTree::path_of(std::string_view location) const {
  return std::string(is_within(location, top) ? relative_to(location, top) : location);
}

bool ListedTree::has(const std::string& location) const {
  return has_key_within(files, location) || has_key_within(links, location);
}

bool ListedTree::may_hide(std::string_view location) const {
  if (archive_fault && archive_fault->cause == Cause::limit && !has(std::string(location))) return true;
  for (; is_within(location, top); location = parent_of(location)) {
    const auto link = links.find(location);
    if (unread.contains(location) || (link != links.end() && !link->second.is_followed)) return true;
    if (location == top) break;
  }
  return false;
}

void ListedTree::visit(std::unique_ptr<storage::Directory> directory) {
  const std::string location = directory->location();
  if (!directory->open()) return void(unread.emplace(location, directory->open().error()));
  checkpoint::DirectoryFacts& facts = storage_.layout().facts_of(*directory);
  const Result<bool> starts = checkpoint::starts_checkpoint(facts);
  if (starts.value_or(false)) return add_checkpoint(checkpoint::place_of(std::move(directory)));
  if (!starts) unread.emplace(starts.error().location.empty() ? location : starts.error().location, starts.error());

  for (const Error& error : facts.files().errors) unread.emplace(error.location, error);
  const std::vector<formats::Claim> claims = facts.files().found;
  if (may_follow(*directory)) directory->follow_links_out_of_root();
  add_links(*directory);
  for (checkpoint::Place& place : checkpoint::take_places(*directory, claims)) add_checkpoint(std::move(place));
  for (const storage::Entry& file : directory->files())
    files.emplace(child_of(location, file.name), File{directory->handle(file), nullptr, false});
  for (std::unique_ptr<storage::Directory>& below : directory->take_subdirectories()) {
    const auto link = links.find(below->location());
    const std::size_t count = followed_.size();
    if (link != links.end()) followed_.push_back(link->second.target);
    visit(std::move(below));
    followed_.resize(count);
  }
  folders_.push_back(std::move(directory));
}

// A symlink to a place that was itself reached through a symlink may be part of a cycle.
bool ListedTree::may_follow(const storage::Directory& directory) {
  return std::ranges::none_of(directory.skipped(), [&](const storage::Skipped& link) {
    return link.why == storage::Skipped::Why::link_to_directory &&
           std::ranges::count(followed_, link.entry.detail->link_target) > 0;
  });
}

void ListedTree::add_checkpoint(checkpoint::Place place) {
  checkpoint::Survey& survey = surveys_.emplace_back(checkpoint::survey(std::move(place), storage_.layout()));
  checkpoints.emplace(survey.place.location, &survey);
  if (survey.place.directory) add_links_below(*survey.place.directory);
  for (const Error& error : survey.errors) unread.emplace(error.location, error);
  for (const auto& [file, item] : checkpoint::owned_files(survey)) {
    files.emplace(file.location(), File{file, &survey, item != nullptr});
    if (file.entry().is_link()) links.emplace(file.location(), Link{file.entry().detail->link_target, true, false});
  }
  for (checkpoint::Place& nested : std::exchange(survey.nested, {})) {
    // A save's status may depend on where the checkpoints inside it are.
    survey.nested.push_back({nested.context, nested.location});
    add_checkpoint(std::move(nested));
  }
}

void ListedTree::add_links_below(storage::Directory& directory) {
  if (!directory.open()) return void(unread.emplace(directory.location(), directory.open().error()));
  add_links(directory);
  for (const auto& below : directory.subdirectories()) add_links_below(*below);
}

void ListedTree::add_links(const storage::Directory& directory) {
  if (directory.archive() != nullptr) archive_fault = directory.archive()->fault;
  for (const storage::Entry& file : directory.files()) {
    if (file.is_link())
      links.emplace(child_of(directory.location(), file.name), Link{file.detail->link_target, true, false});
  }
  for (const auto& [why, entry] : directory.skipped()) {
    links.emplace(child_of(directory.location(), entry.name),
                  Link{target_of(entry, directory.location()), directory.subdirectory(entry.name) != nullptr,
                       why == storage::Skipped::Why::special && !entry.is_link()});
  }
}

std::optional<ListedTrees> list_if_trees(const std::string& a, const model::RootOptions& a_options,
                                         const std::string& b, const model::RootOptions& b_options) {
  auto first = std::make_unique<ListedTree>(a, a_options);
  auto second = std::make_unique<ListedTree>(b, b_options);
  if (!first->is_tree().value_or(false)) return std::nullopt;
  const Result<bool> is_second_tree = second->is_tree();
  if (is_second_tree && !*is_second_tree) return std::nullopt;
  first->list();
  if (!is_second_tree) {
    // The index may still have a checkpoint that is gone from B.
    if (first->is_checkpoint() || first->checkpoints.empty()) return std::nullopt;
    const Error& error = is_second_tree.error();
    throw Fatal(error.cause == Cause::missing ? b + " does not exist" : b + ": " + error.message);
  }
  second->list();

  const auto is_lone_checkpoint = [](const ListedTree& tree) {
    return tree.is_checkpoint() && tree.checkpoints.size() == 1;
  };
  const int lone_checkpoints = (is_lone_checkpoint(*first) ? 1 : 0) + (is_lone_checkpoint(*second) ? 1 : 0);
  if (lone_checkpoints == 2) return std::nullopt;
  const bool are_checkpoints = first->is_checkpoint() && second->is_checkpoint();
  // A checkpoint against a run is a mistake, for which opening the run as a checkpoint gives advice.
  if (!align_tops(*first, *second) && lone_checkpoints == 1 && !are_checkpoints) return std::nullopt;
  return ListedTrees(std::move(first), std::move(second));
}

}  // namespace ckptdb::analysis
