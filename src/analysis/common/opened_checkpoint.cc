#include "analysis/common/opened_checkpoint.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <optional>
#include <string>

#include "checkpoint/grouping.h"
#include "checkpoint/locate.h"
#include "checkpoint/names.h"
#include "db/connection/schema.h"
#include "db/update/roots.h"
#include "db/writers/writer.h"
#include "storage/source.h"
#include "util/location.h"

namespace ckptdb::analysis {
namespace {

// The checkpoint with the highest step directly in `directory`. Each subdirectory tried costs one of `looks_left`.
std::optional<std::string> highest_checkpoint_in(storage::Directory& directory, const checkpoint::Layout& layout,
                                                 int& looks_left) {
  std::optional<std::string> found;
  Amount highest;
  const auto could_be_highest = [&](std::string_view name) {
    return !checkpoint::is_temporary(name) && (!found || checkpoint::parse_step(name).step > highest);
  };
  const auto take = [&](std::string_view name) {
    highest = checkpoint::parse_step(name).step;
    found = child_of(directory.location(), name);
  };
  for (const formats::Claim& file : layout.facts_of(directory).files().found) {
    if (could_be_highest(file.name)) take(file.name);
  }
  for (const auto& below : directory.subdirectories()) {
    if (!could_be_highest(below->name()) || looks_left-- <= 0) continue;
    if (below->open() && checkpoint::starts_checkpoint(layout.facts_of(*below)).value_or(false)) take(below->name());
  }
  return found;
}

// Advice to append to the error that `location` is not a checkpoint, or nothing unless it is a directory. The usual
// mistake is to name a run or an experiment instead of one of its steps.
std::string advice_for_directory(storage::Source& source, const std::string& location) {
  const storage::RootContext context{&source, location};
  const checkpoint::Layout layout(context.options);
  storage::Directory top(context, location);
  if (!top.open()) return "";
  int looks_left = 200;
  for (std::deque<storage::Directory*> waiting = {&top}; !waiting.empty(); waiting.pop_front()) {
    storage::Directory& directory = *waiting.front();
    if (looks_left <= 0) {
      return fmt::format(". There is none near its top. To search all of it, run `ckptdb index {}`", location);
    }
    if (!directory.open()) continue;
    if (const std::optional<std::string> example = highest_checkpoint_in(directory, layout, looks_left)) {
      if (&directory == &top) return ". If it is a run, name one of its steps, such as " + *example;
      return fmt::format(". Name one under it, such as {}. `ckptdb index {}` and then `ckptdb ls` list them all",
                         *example, location);
    }
    for (const auto& below : directory.subdirectories()) waiting.push_back(below.get());
  }
  return ", and nothing under it is in a format that ckptdb reads";
}

// A location at or above some items selects those items, and one inside an item selects that item. Any other location
// selects the whole checkpoint.
OpenedCheckpoint select_part(std::shared_ptr<db::Connection> views, const std::string& checkpoint,
                             const std::string& location) {
  const Amount id =
      views->prepare("SELECT checkpoint_id FROM checkpoints WHERE checkpoint = ?").integer_for(db::Path{checkpoint});
  OpenedCheckpoint opened{std::move(views), id.value_or(0), checkpoint, checkpoint};
  if (!is_within(location, checkpoint)) return opened;
  db::Statement items = opened.select("SELECT item FROM items WHERE {}");
  std::string around = checkpoint;
  while (items.step()) {
    const std::string item = items.path(0);
    if (is_within(item, location)) around = location;
    if (is_within(location, item) && item.size() > around.size()) around = item;
  }
  opened.location = around;
  return opened;
}

std::shared_ptr<db::Connection> temporary_index_of(model::Checkpoint checkpoint) {
  std::shared_ptr<db::Connection> views = db::open_blank();
  views->execute("BEGIN");
  const std::int64_t root_id = db::register_root(*views, {checkpoint.location, {}});
  db::make_ready_to_store(checkpoint);
  db::Writer(*views, root_id, 0, 0).put(std::move(checkpoint));
  views->execute("COMMIT");
  return views;
}

std::string describe_failure(storage::Source& source, const std::string& location, const Error& error) {
  if (error.cause == Cause::missing) return location + " does not exist";
  const std::string text = fmt::format("{}: {}", error.location.empty() ? location : error.location, error.message);
  return error.cause == Cause::unsupported ? text + advice_for_directory(source, location) : text;
}

// Returns the error if the checkpoint is unreadable and none of its leaves could be read.
std::optional<std::string> why_no_leaves(const model::Checkpoint& checkpoint) {
  const auto has_tree = [](const model::Item& item) { return item.tree != nullptr; };
  if (checkpoint.health.status != model::Status::unreadable ||
      std::any_of(checkpoint.items.begin(), checkpoint.items.end(), has_tree)) {
    return std::nullopt;
  }
  for (const model::Problem& problem : checkpoint.health.problems) {
    if (problem.severity == model::Severity::error) return fmt::format("{}: {}", problem.location, problem.message);
  }
  return std::nullopt;
}

}  // namespace

db::Statement OpenedCheckpoint::select(std::string_view sql) const {
  db::Statement statement =
      views->prepare(fmt::format(fmt::runtime(sql), "checkpoint_id = ?2 AND " + db::within("item")));
  statement.with(db::Path{location}, checkpoint_id);
  return statement;
}

Scope complete_scope(db::Connection& index, const std::optional<std::string>& typed) {
  return resolve_scope(index, typed ? std::optional(complete_from_roots(index, *typed)) : std::nullopt);
}

std::string complete_from_roots(db::Connection& index, const std::string& typed) {
  std::error_code ignored;
  if (typed.empty() || is_url(typed) || typed.starts_with('/') || std::filesystem::exists(typed, ignored)) return typed;
  std::vector<std::string> found;
  db::Statement is_indexed = index.prepare("SELECT 1 FROM checkpoints WHERE " + db::within("checkpoint") +
                                           " UNION ALL SELECT 1 FROM items WHERE item = ?1");
  for (const db::Root& root : db::load_roots(index)) {
    std::string location = resolve_location(child_of(root.location, typed));
    if (is_indexed.integer_for(db::Path{location})) found.push_back(std::move(location));
  }
  if (found.size() > 1) throw Fatal(fmt::format("{} could be {} or {}. Give the full path", typed, found[0], found[1]));
  return found.empty() ? typed : found[0];
}

std::string CheckpointOpener::locate(const std::string& typed) const {
  return resolve_location(index_ ? complete_from_roots(*index_, typed) : typed);
}

OpenedCheckpoint CheckpointOpener::read(const std::string& location, const model::RootOptions& options) const {
  const RootStorage storage({location, options});
  Result<model::Checkpoint> found = checkpoint::read_at(storage.source(), location, options);
  const std::optional<std::string> failure =
      found ? why_no_leaves(*found) : describe_failure(storage.source(), location, found.error());
  if (!failure) {
    const std::string checkpoint = found->location;
    return select_part(temporary_index_of(std::move(*found)), checkpoint, location);
  }
  if (std::optional<OpenedCheckpoint> indexed = open_from_index(location, *failure)) return std::move(*indexed);
  throw Fatal(*failure);
}

std::optional<OpenedCheckpoint> CheckpointOpener::open_from_index(const std::string& location,
                                                                  const std::string& failure) const {
  if (!index_) return std::nullopt;
  const std::optional<std::string> checkpoint = db::indexed_checkpoint_around(*index_, location);
  if (!checkpoint) return std::nullopt;
  OpenedCheckpoint opened = select_part(index_, *checkpoint, location);
  // A mistyped name inside a checkpoint must not select the whole checkpoint.
  const bool is_items_own_file = parent_of(location) == opened.location &&
                                 checkpoint::Layout(model::RootOptions{}).is_formats_own_file(name_of(location));
  if (opened.location != location && !is_items_own_file) return std::nullopt;
  if (!opened.select("SELECT 1 FROM leaves WHERE {}").step()) return std::nullopt;
  opened.fallback_note = failure + (failure.ends_with('.') ? "" : ".") + " Using what the index last saw there.";
  return opened;
}

}  // namespace ckptdb::analysis
