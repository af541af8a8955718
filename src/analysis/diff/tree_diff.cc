#include "analysis/diff/tree_diff.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <ranges>
#include <set>
#include <utility>

#include "checkpoint/second_look.h"
#include "util/human.h"
#include "util/location.h"
#include "util/text.h"
#include "util/utf8.h"

namespace ckptdb::analysis {
namespace {

using model::Status;

// One path, with the file that each side has there.
struct FilePair {
  const ListedTree::File* a = nullptr;
  const ListedTree::File* b = nullptr;
  Result<bool> is_same = true;

  [[nodiscard]] const ListedTree::File& either() const { return a != nullptr ? *a : *b; }
  [[nodiscard]] bool has_one_size() const {
    return a != nullptr && b != nullptr && a->stored.size() == b->stored.size();
  }
};

// One path, with the checkpoint that each side has there and what their files show.
struct SavePair {
  const checkpoint::Survey* a = nullptr;
  const checkpoint::Survey* b = nullptr;
  std::string other_data{};           // The path of the first file of an item that differs, or that one side lacks.
  bool shares_data = false;           // Both sides have a file of one of its items.
  Likeness of_rest = Likeness::same;  // What its side files show, and its files that could not be read.
};

bool is_bad(const model::Checkpoint& record) { return record.health.status >= Status::damaged; }

std::string why_bad(const model::Checkpoint& record, char side) {
  const std::vector<model::Problem>& problems = record.health.problems;
  const auto error = std::ranges::find(problems, model::Severity::error, &model::Problem::severity);
  std::string status = fmt::format("It is {} in {}.", to_string(record.health.status), side);
  if (problems.empty()) return status;
  const model::Problem& first = error != problems.end() ? *error : problems.front();
  return fmt::format("{} {}: {}", status, escape_bytes(name_of(first.location)), first.message);
}

bool have_one_structure(const model::Checkpoint& a, const model::Checkpoint& b) {
  const auto are_alike = [&](const model::Item& x, const model::Item& y) {
    return relative_to(x.location, a.location) == relative_to(y.location, b.location) && x.tree && y.tree &&
           x.tree->structure && x.tree->structure == y.tree->structure;
  };
  return a.health.status == Status::complete && b.health.status == Status::complete &&
         std::ranges::equal(a.items, b.items, are_alike);
}

class TreeComparer {
 public:
  TreeComparer(const ListedTree& a, const ListedTree& b, const TreeRequest& request)
      : a_(a), b_(b), request_(request) {}

  TreeComparison compare() && {
    if (a_.top == b_.top) {
      add_doubt(".", "A and B are the same place.");
      return std::move(result_);
    }
    for (const auto& [location, survey] : a_.checkpoints) saves_[a_.path_of(location)].a = survey;
    for (const auto& [location, survey] : b_.checkpoints) saves_[b_.path_of(location)].b = survey;
    for (const auto& [location, file] : a_.files) files_[a_.path_of(location)].a = &file;
    for (const auto& [location, file] : b_.files) files_[b_.path_of(location)].b = &file;
    for (const auto& [location, error] : a_.unread) add_unread(a_.path_of(location), error);
    for (const auto& [location, error] : b_.unread) add_unread(b_.path_of(location), error);
    for (const ListedTree* side : {&a_, &b_}) {
      if (side->archive_fault) add_archive_fault(*side);
    }
    if (proves_copy()) compare_bytes();
    for (const auto& [path, pair] : files_) note_item_file(path, pair);
    for (const auto& [path, pair] : files_) judge_other_file(path, pair);
    judge_links(a_, b_);
    judge_links(b_, a_);
    for (const auto& [path, pair] : saves_) count(result_.checkpoints, judge_save(path, pair));
    if (saves_.empty() && result_.changes.empty() && (!proves_copy() || files_.empty()))
      add_doubt(".", "Neither side holds a checkpoint.");
    std::ranges::stable_sort(result_.changes, natural_less, &PathChange::path);
    std::ranges::stable_partition(result_.changes,
                                  [&](const PathChange& change) { return saves_.contains(change.path); });
    return std::move(result_);
  }

 private:
  [[nodiscard]] bool proves_copy() const { return request_.reads_data && !request_.only_tensors; }
  [[nodiscard]] char letter_of(const ListedTree& side) const { return &side == &a_ ? 'A' : 'B'; }
  static void count(LikenessCounts& counts, Likeness likeness) { ++counts[static_cast<std::size_t>(likeness)]; }

  Likeness add_doubt(const std::string& path, std::string why) {
    if (doubted_.insert(path).second)
      result_.changes.push_back({PathChangeKind::not_compared, path, std::move(why), false});
    return Likeness::not_compared;
  }

  Likeness add_unread(const std::string& path, const Error& error) {
    const std::string place = error.location.empty() ? "" : escape_bytes(error.location) + ": ";
    return add_doubt(path, fmt::format("{}{}{}", place, error.message, error.message.ends_with('.') ? "" : "."));
  }

  void add_archive_fault(const ListedTree& side) {
    const std::string why =
        fmt::format("The archive of {} cannot be read whole: {}.", letter_of(side), side.archive_fault->message);
    result_.changes.push_back({PathChangeKind::not_compared, ".", why, false});
  }

  // A zip whose checksum is wrong does not unpack, even if the member's bytes are right.
  [[nodiscard]] Result<bool> compare_bytes_of(const FilePair& pair, std::atomic<std::int64_t>& progress) const {
    if (!CKPTDB_TRY(have_same_bytes(pair.a->stored, pair.b->stored, &progress))) return false;
    const auto go_on = [](std::int64_t /*bytes*/) { return true; };
    CKPTDB_TRY(a_.storage().source().verify(pair.a->stored.location(), pair.a->stored.entry(), go_on));
    CKPTDB_TRY(b_.storage().source().verify(pair.b->stored.location(), pair.b->stored.entry(), go_on));
    return true;
  }

  void compare_bytes() {
    constexpr unsigned kRequestsInFlight = 8;
    std::vector<FilePair*> pairs;
    for (FilePair& pair : std::views::values(files_)) {
      if (pair.has_one_size()) pairs.push_back(&pair);
    }
    // A compressed tar can be read only from its start, so its members go in its own order.
    const auto is_streamed = [](const ListedTree::File* file) {
      return file->stored.entry().packing() == storage::Packing::streamed;
    };
    const bool has_stream = !pairs.empty() && (is_streamed(pairs[0]->a) || is_streamed(pairs[0]->b));
    if (has_stream) {
      std::ranges::sort(pairs, {}, [&](const FilePair* pair) {
        return (is_streamed(pair->b) ? pair->b : pair->a)->stored.entry().detail->position;
      });
    }
    std::atomic<std::int64_t> bytes = 0;
    const auto work = [&](std::size_t i) { pairs[i]->is_same = compare_bytes_of(*pairs[i], bytes); };
    const bool is_remote = a_.storage().is_remote() || b_.storage().is_remote();
    Workers().run(pairs.size(), is_remote && !has_stream ? kRequestsInFlight : 1, work,
                  [&] { request_.on_tick(bytes); });
  }

  SavePair* owner_of(const ListedTree::File* file, const ListedTree& side) {
    if (file == nullptr || file->owner == nullptr) return nullptr;
    return &saves_.at(side.path_of(file->owner->place.location));
  }

  void note_item_file(const std::string& path, const FilePair& pair) {
    for (const auto& [file, side] : {std::pair(pair.a, &a_), {pair.b, &b_}}) {
      if (file == nullptr || !file->holds_item) continue;
      SavePair& save = *owner_of(file, *side);
      save.shares_data |= pair.a != nullptr && pair.b != nullptr;
      const ListedTree& other = side == &a_ ? b_ : a_;
      if (!pair.is_same) {
        save.of_rest = add_unread(path, pair.is_same.error());
      } else if ((pair.a == nullptr || pair.b == nullptr) && other.may_hide(other.location_of(path))) {
        if (!is_same_link(path)) save.of_rest = Likeness::not_compared;
      } else if ((!pair.has_one_size() || !*pair.is_same) && save.other_data.empty()) {
        save.other_data = path;
      }
    }
  }

  void judge_other_file(const std::string& path, const FilePair& pair) {
    const auto holds_item = [](const ListedTree::File* file) { return file != nullptr && file->holds_item; };
    if (request_.only_tensors || holds_item(pair.a) || holds_item(pair.b)) return;
    SavePair* save = owner_of(&pair.either(), pair.a != nullptr ? a_ : b_);
    // The row of a checkpoint that one side lacks stands for its side files too.
    const bool is_one_sided = pair.a == nullptr || pair.b == nullptr;
    if (is_one_sided && save != nullptr && (save->a == nullptr || save->b == nullptr) && save != top_save()) return;
    if (is_one_sided && is_same_link(path)) return;
    const Likeness likeness = is_one_sided ? add_one_sided_file(path, pair.a != nullptr) : compare_files(path, pair);
    count(result_.other_files, likeness);
    if (save == nullptr || likeness == Likeness::same || save->of_rest == Likeness::different) return;
    save->of_rest = likeness == Likeness::not_compared ? likeness : Likeness::different;
  }

  SavePair* top_save() { return saves_.contains(".") ? &saves_.at(".") : nullptr; }

  Likeness add_one_sided_file(const std::string& path, bool is_in_a) {
    const ListedTree& other = is_in_a ? b_ : a_;
    if (other.may_hide(other.location_of(path))) return Likeness::not_compared;
    result_.changes.push_back({is_in_a ? PathChangeKind::file_removed : PathChangeKind::file_added, path});
    return is_in_a ? Likeness::only_in_a : Likeness::only_in_b;
  }

  Likeness compare_files(const std::string& path, const FilePair& pair) {
    if (!pair.is_same) return add_unread(path, pair.is_same.error());
    if (pair.has_one_size() && *pair.is_same) return Likeness::same;
    result_.changes.push_back({PathChangeKind::file_changed, path,
                               pair.has_one_size()
                                   ? "The bytes differ."
                                   : fmt::format("It has {} in A, and {} in B.", counted(pair.a->stored.size(), "byte"),
                                                 with_commas(pair.b->stored.size()))});
    return Likeness::different;
  }

  void judge_links(const ListedTree& side, const ListedTree& other) {
    for (const auto& [location, link] : side.links) {
      const std::string path = side.path_of(location);
      if (!link.target.empty() && is_within(link.target, other.top) && !is_same_link(path) &&
          (!is_within(link.target, side.top) || other.top.size() > side.top.size())) {
        add_doubt(path,
                  fmt::format("In {} it is a symlink into {}, and so is no copy.", letter_of(side), letter_of(other)));
      } else if (!link.is_followed) {
        judge_unfollowed_link(path, link, side, other);
      }
    }
  }

  // What lies behind such a pair is either compared under its own path, or is one and the same place.
  [[nodiscard]] bool is_same_link(const std::string& path) const {
    const auto first = a_.links.find(a_.location_of(path));
    const auto second = b_.links.find(b_.location_of(path));
    if (first == a_.links.end() || second == b_.links.end()) return false;
    const ListedTree::Link& a = first->second;
    const ListedTree::Link& b = second->second;
    if (a.target.empty()) return a.is_special && b.is_special;
    return a.target == b.target || a_.path_of(a.target) == b_.path_of(b.target);
  }

  void judge_unfollowed_link(const std::string& path, const ListedTree::Link& link, const ListedTree& side,
                             const ListedTree& other) {
    const bool is_alias = !link.target.empty() && is_within(link.target, side.top);
    if ((request_.only_tensors && is_alias) || !judged_links_.insert(path).second) return;
    Likeness likeness = Likeness::same;
    if (!other.has(other.location_of(path))) {
      likeness = add_one_sided_file(path, &side == &a_);
    } else if (!is_same_link(path)) {
      likeness =
          add_doubt(path, fmt::format("In {} it is a link that was not followed, and {} has no link to the same place. "
                                      "See --follow-symlinks.",
                                      letter_of(side), letter_of(other)));
    }
    count(result_.other_files, likeness);
  }

  Likeness judge_save(const std::string& path, const SavePair& pair) {
    if (pair.a == nullptr || pair.b == nullptr) return add_one_sided_save(path, pair);
    const Result<model::Checkpoint> first = checkpoint::read_when_steady(*pair.a, a_.storage().layout());
    const Result<model::Checkpoint> second = checkpoint::read_when_steady(*pair.b, b_.storage().layout());
    if (!first || !second) return add_unread(path, first ? second.error() : first.error());

    TensorVerdict verdict = verdict_on(pair, *first, *second);
    if (verdict.likeness == Likeness::same) return pair.of_rest;
    PathChange change{PathChangeKind::checkpoint_changed,
                      path,
                      std::move(verdict.why),
                      true,
                      first->health.status,
                      second->health.status};
    if (verdict.likeness == Likeness::damaged) {
      change.kind = PathChangeKind::checkpoint_damaged;
      change.is_difference =
          !pair.other_data.empty() || change.before == Status::complete || change.after == Status::complete;
    } else if (verdict.likeness == Likeness::not_compared) {
      if (doubted_.contains(path)) return verdict.likeness;
      change.kind = PathChangeKind::not_compared;
      change.is_difference = false;
    }
    result_.changes.push_back(std::move(change));
    return verdict.likeness;
  }

  Likeness add_one_sided_save(const std::string& path, const SavePair& pair) {
    const bool is_in_a = pair.a != nullptr;
    const ListedTree& other = is_in_a ? b_ : a_;
    if (other.may_hide(other.location_of(path))) return Likeness::not_compared;
    if (!pair.shares_data) {
      result_.changes.push_back(
          {is_in_a ? PathChangeKind::checkpoint_removed : PathChangeKind::checkpoint_added, path});
      return is_in_a ? Likeness::only_in_a : Likeness::only_in_b;
    }
    // The files may be equal, and only be grouped in another way because of what lies beside them.
    if (pair.other_data.empty()) {
      return add_doubt(
          path, fmt::format("{} has its files, but they are no checkpoint of their own there.", letter_of(other)));
    }
    result_.changes.push_back({PathChangeKind::checkpoint_damaged, path,
                               fmt::format("What {} has there is no checkpoint.", letter_of(other))});
    return Likeness::damaged;
  }

  TensorVerdict verdict_on(const SavePair& pair, const model::Checkpoint& first, const model::Checkpoint& second) {
    if (is_bad(first) && is_bad(second)) {
      const bool is_faithful = proves_copy() && pair.other_data.empty() && pair.of_rest == Likeness::same;
      return {Likeness::damaged,
              why_bad(first, 'A') + (is_faithful ? " B has the same bytes." : " " + why_bad(second, 'B'))};
    }
    if (is_bad(first) || is_bad(second))
      return {Likeness::damaged, is_bad(first) ? why_bad(first, 'A') : why_bad(second, 'B')};
    if (request_.reads_data ? proves_copy() && pair.other_data.empty() : have_one_structure(first, second))
      return {Likeness::same, ""};

    TensorVerdict verdict = request_.compare_tensors(first.location, second.location);
    if (verdict.likeness == Likeness::different || !proves_copy()) return verdict;
    // A loader reads more of a file than its tensors, so equal tensors do not show that a copy is sound.
    const std::string file = escape_bytes(pair.other_data);
    if (verdict.likeness == Likeness::same) verdict.why = "The tensors are the same.";
    return {Likeness::different, fmt::format("{} is not the same on both sides. {}", file, verdict.why)};
  }

  const ListedTree& a_;
  const ListedTree& b_;
  const TreeRequest& request_;
  std::map<std::string, SavePair> saves_;
  std::map<std::string, FilePair> files_;
  std::set<std::string> doubted_;
  std::set<std::string> judged_links_;
  TreeComparison result_;
};

}  // namespace

bool TreeComparison::has_differences() const { return std::ranges::any_of(changes, &PathChange::is_difference); }

bool TreeComparison::is_same() const {
  const auto all_same = [](const LikenessCounts& counts) {
    return std::all_of(counts.begin() + 1, counts.end(), [](std::int64_t count) { return count == 0; });
  };
  return changes.empty() && all_same(checkpoints) && all_same(other_files);
}

TreeComparison compare_trees(const ListedTree& a, const ListedTree& b, const TreeRequest& request) {
  return TreeComparer(a, b, request).compare();
}

}  // namespace ckptdb::analysis
