#include "analysis/space/space.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <unordered_set>

#include "analysis/common/freed_bytes.h"
#include "analysis/common/tensor_bytes.h"
#include "db/queries/files.h"
#include "model/trash.h"
#include "normalise/labels.h"
#include "util/location.h"
#include "util/result.h"
#include "util/text.h"
#include "util/utf8.h"

namespace ckptdb::analysis {
namespace {

constexpr std::string_view kOutsideNote = "outside checkpoints";

void require_label(const Scope& scope, const std::string& name) {
  std::set<std::string> known;
  for (const db::Root& root : scope.roots) {
    for (const std::string& pattern : root.options.labels) {
      for (const std::string_view part : split(pattern, '}')) {
        if (contains(part, "{")) known.emplace(part.substr(part.rfind('{') + 1));
      }
    }
  }
  if (known.contains(name)) return;
  if (known.empty()) {
    throw Fatal(fmt::format("there are no labels here. Make them with `ckptdb index ROOT --label '{{{}}}'`", name));
  }
  throw Fatal(fmt::format("there is no label '{}'.{} The labels are: {}", name,
                          did_you_mean(name, std::vector(known.begin(), known.end())), joined(known, ", ")));
}

// The bytes that the totals count twice: those of a hard link's other names, and of symlinks' targets in the scope.
std::int64_t disk_bytes_counted_again(db::Connection& index, const Scope& scope) {
  std::unordered_set<std::string> seen;
  std::map<std::string, bool, std::less<>> is_counted;
  const auto has_counted_files = [&](std::string_view directory) {
    const auto [known, is_new] = is_counted.try_emplace(std::string(directory));
    if (is_new) {
      known->second = scope.contains(directory) &&
                      (db::indexed_checkpoint_around(index, known->first) || db::has_anything_within(index, directory));
    }
    return known->second;
  };
  std::int64_t bytes = 0;
  db::for_each_linked_file(index, scope.location, [&](const db::LinkedFile& file) {
    const bool is_target_counted = !file.target_directory.empty() && has_counted_files(file.target_directory);
    if (is_target_counted || !seen.emplace(file.id).second) bytes = saturating_plus(bytes, file.disk_bytes);
  });
  return bytes;
}

class SpaceMeter {
 public:
  SpaceMeter(db::Connection& index, const Scope& scope, const SpaceKey& key)
      : index_(index), scope_(scope), key_(key) {}

  Space measure() && {
    add_checkpoints();
    add_folders();
    add_listing_failures();
    space_.disk_bytes -= std::min(space_.disk_bytes, disk_bytes_counted_again(index_, scope_));
    for (auto& [identity, share] : shares_) space_.shares.push_back(std::move(share));
    std::stable_sort(space_.shares.begin(), space_.shares.end(), [](const SpaceShare& a, const SpaceShare& b) {
      if (a.file_bytes != b.file_bytes) return a.file_bytes > b.file_bytes;
      return natural_less(a.value.value_or(""), b.value.value_or(""));
    });
    return std::move(space_);
  }

 private:
  using Kind = SpaceKey::Kind;

  // `amount` is of the checkpoint or folder at `place_`.
  void add(const std::optional<std::string>& value, std::string_view note_if_none, SpaceShare amount) {
    const std::string_view note = value ? "" : note_if_none;
    SpaceShare& share = shares_.try_emplace({value, note}, SpaceShare{value, note}).first->second;
    const bool is_part = key_.is_of_tensors() || key_.kind == Kind::format;
    amount.freed_bytes = is_part ? std::nullopt : Amount(freed_[&share].by_deleting(index_, place_, amount.file_bytes));
    share.add(amount);
  }

  void add_checkpoints() {
    db::Statement select = index_.prepare(fmt::format(R"(
      SELECT checkpoint_id, run, owner, status, file_bytes, disk_bytes,
             (SELECT value FROM labels AS l WHERE l.run = c.run AND name = ?2), checkpoint, experiment
      FROM checkpoints AS c WHERE {})",
                                                      scope_.condition("checkpoint")));
    for (select.with(scope_.parameter(), key_.name); select.step();) {
      const SpaceShare amount{.checkpoint_count = 1,
                              .file_bytes = select.integer(4),
                              .is_lower_bound = failures_.checkpoint_ids.contains(select.integer(0))};
      place_ = select.path(7);
      space_.total.add(amount);
      space_.disk_bytes = saturating_plus(space_.disk_bytes, select.integer(5));
      if (key_.kind == Kind::run) add(select.path(1), "", amount);
      if (key_.kind == Kind::owner) add(select.optional_text(2), "no owner", amount);
      if (key_.kind == Kind::status) add(select.optional_text(3), "", amount);
      if (key_.kind == Kind::label) add(select.optional_text(6), "no label", amount);
      if (key_.kind == Kind::dir) add(directory_of(select.path(7)), "", amount);
      if (key_.kind == Kind::experiment) add(select.path(8), "", amount);
      if (key_.kind == Kind::format) add_formats(select.integer(0), amount);
      if (key_.is_of_tensors()) add_tensors(select.integer(0), select.text(3) == "complete", amount);
    }
  }

  // A checkpoint that is not complete may refer to bytes that it does not have.
  void add_tensors(std::int64_t checkpoint, bool is_complete, SpaceShare rest) {
    if (!is_complete) return add(std::nullopt, "checkpoints that are not complete", rest);
    const BytesByName parts = key_.kind == Kind::role ? tensors_.by_role(checkpoint) : tensors_.by_dtype(checkpoint);
    std::int64_t sum = 0;
    for (const auto& [value, bytes] : parts) sum = saturating_plus(sum, bytes);
    if (sum > rest.file_bytes) return add(std::nullopt, "tensors that share their bytes", rest);
    for (const auto& [value, bytes] : parts) add(value, "", {.checkpoint_count = 1, .file_bytes = bytes});
    rest.file_bytes -= sum;
    add(std::nullopt, "metadata and other files", rest);
  }

  // The index has the size of each item's tensors but not of its files, so the rest goes to the largest format.
  void add_formats(std::int64_t checkpoint, SpaceShare rest) {
    db::Statement& select = index_.cached(R"(
      SELECT format, CAST(total(coalesce(stored_bytes, logical_bytes)) AS INTEGER) AS bytes FROM items
      WHERE checkpoint_id = ? AND format NOT NULL GROUP BY format ORDER BY bytes DESC, format)");
    std::optional<std::string> largest;
    for (select.with(checkpoint); select.step();) {
      if (!largest) {
        largest = select.text(0);
        continue;
      }
      const std::int64_t bytes = std::min(select.integer(1), rest.file_bytes);
      add(select.optional_text(0), "", {.checkpoint_count = 1, .file_bytes = bytes});
      rest.file_bytes -= bytes;
    }
    add(largest, "checkpoints of no known format", rest);
  }

  [[nodiscard]] std::string directory_of(std::string_view location) const {
    const db::Root* root = scope_.root_of(location);
    const std::string_view top = scope_.location ? *scope_.location : root != nullptr ? root->location : location;
    const auto levels_in = [](std::string_view path) { return path == "/" ? 0 : std::ranges::count(path, '/'); };
    for (auto level = levels_in(location) - levels_in(top); level > key_.depth; --level) location = parent_of(location);
    return std::string(location);
  }

  // An experiment's directory also holds its logs, configs and samples.
  std::optional<std::string> experiment_around(std::string_view folder) {
    db::Statement& select = index_.cached("SELECT 1 FROM experiments WHERE experiment = ?");
    for (; !select.integer_for(db::Path{folder}); folder = parent_of(folder)) {
      if (is_top(folder)) return std::nullopt;
    }
    return std::string(folder);
  }

  void add_folders() {
    db::Statement select =
        index_.prepare("SELECT folder, owner, file_bytes, disk_bytes FROM folders WHERE " + scope_.condition("folder"));
    for (select.with(scope_.parameter()); select.step();) {
      space_.disk_bytes = saturating_plus(space_.disk_bytes, select.integer(3));
      add_outside(select.path(0), select.optional_text(1),
                  {.file_bytes = select.integer(2), .other_bytes = select.integer(2)});
    }
  }

  void add_listing_failures() {
    for (const std::string& location : failures_.other_locations) {
      if (scope_.contains(location)) add_outside(location, std::nullopt, {.is_lower_bound = true});
    }
  }

  // Files outside checkpoints, such as logs and data sets, also have an owner and labels.
  void add_outside(const std::string& folder, const std::optional<std::string>& owner, const SpaceShare& amount) {
    place_ = amount.is_lower_bound ? "" : folder;
    space_.total.add(amount);
    if (key_.kind == Kind::owner) return add(owner ? owner : label_of(folder), "no owner", amount);
    if (key_.kind == Kind::label) return add(label_of(folder), "no label", amount);
    if (key_.kind == Kind::dir) return add(directory_of(folder), "", amount);
    if (key_.kind == Kind::experiment) return add(experiment_around(folder), "outside experiments", amount);
    add(std::nullopt, model::is_in_trash(folder) ? "in the trash" : kOutsideNote, amount);
  }

  [[nodiscard]] std::optional<std::string> label_of(const std::string& folder) const {
    const db::Root* root = scope_.root_of(folder);
    if (root == nullptr) return std::nullopt;
    const std::string name = escape_bytes(relative_to(folder, root->location));
    for (const auto& [label, value] : normalise::labels_of(name, root->options.labels)) {
      if (label == key_.name) return valid_utf8(value);
    }
    return std::nullopt;
  }

  db::Connection& index_;
  const Scope& scope_;
  const SpaceKey& key_;
  std::map<std::pair<std::optional<std::string>, std::string_view>, SpaceShare> shares_;
  db::ListingFailures failures_ = db::load_listing_failures(index_);
  TensorBytes tensors_{index_};
  std::map<const SpaceShare*, FreedBytes> freed_;
  std::string place_;
  Space space_;
};

}  // namespace

void SpaceShare::add(const SpaceShare& more) {
  checkpoint_count = plus(checkpoint_count, more.checkpoint_count);
  file_bytes = saturating_plus(file_bytes, more.file_bytes);
  other_bytes = saturating_plus(other_bytes, more.other_bytes);
  freed_bytes = plus(freed_bytes, more.freed_bytes);
  is_lower_bound |= more.is_lower_bound;
}

SpaceKey SpaceKey::parse(const std::string& text) {
  constexpr std::string_view kLabel = "label:";
  if (text.starts_with(kLabel) && text != kLabel) return {Kind::label, text.substr(kLabel.size())};
  const std::vector<std::string> names = {"run", "owner", "status", "role", "dtype", "dir", "experiment", "format"};
  const auto found = std::find(names.begin(), names.end(), text);
  if (found != names.end()) return {static_cast<Kind>(found - names.begin()), text};
  throw Fatal(
      fmt::format("--by '{}': expected {} or label:NAME.{}", text, joined(names, ", "), did_you_mean(text, names)));
}

Space measure_space(db::Connection& index, const Scope& scope, const SpaceKey& key) {
  if (key.kind == SpaceKey::Kind::label) require_label(scope, key.name);
  return SpaceMeter(index, scope, key).measure();
}

}  // namespace ckptdb::analysis
