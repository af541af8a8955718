#include "checkpoint/locate.h"

#include <algorithm>

#include "checkpoint/archives.h"
#include "checkpoint/grouping.h"
#include "checkpoint/names.h"
#include "storage/archive/archive.h"
#include "util/location.h"

namespace ckptdb::checkpoint {
namespace {

bool has_telling_file(storage::Source& source, const std::string& directory) {
  for (const std::string_view name : model::telling_files()) {
    const Result<storage::Entry> probe = source.stat(child_of(directory, name));
    if (probe) return true;
    if (probe.error().cause != Cause::missing) return false;
  }
  return false;
}

// An ancestor may be huge, or not ours to list, so it is listed only if a name or a cheap probe gives reason.
bool may_be_checkpoint(storage::Source& source, const std::string& ancestor, std::string_view child,
                       const Layout& layout, KnownAncestors& known) {
  const auto is_step = [&](std::string_view location) { return step_at(location, layout.options()).step.has_value(); };
  if (is_temporary(name_of(ancestor)) || (is_step(ancestor) && !is_step(child_of(ancestor, child)))) return true;
  if (layout.is_formats_own_file(child)) return true;
  const auto [answer, is_new] = known.has_telling_file.try_emplace(ancestor);
  if (is_new) answer->second = has_telling_file(source, ancestor);
  return answer->second;
}

// A `_METADATA` that was copied into a directory of other things does not make those things parts of a checkpoint.
bool has_only_stray_file(DirectoryFacts& directory) {
  return !is_marked(directory) && !directory.step().step &&
         directory.fit(false).value_or(DirectoryFacts::Fit()).is_by_stray_file;
}

std::optional<KnownAncestors::Nested> nested_checkpoints(storage::Source& source, const std::string& ancestor,
                                                         const Layout& layout) {
  const storage::RootContext context{&source, ancestor, {.steps = layout.options().steps}};
  auto directory = std::make_unique<storage::Directory>(context, ancestor);
  DirectoryFacts& facts = layout.facts_of(*directory);
  if (!facts.open() || has_only_stray_file(facts) || !starts_checkpoint(facts).value_or(false)) {
    return std::nullopt;
  }
  const Survey whole = survey(place_of(std::move(directory)), layout);
  KnownAncestors::Nested nested;
  for (const Place& place : whole.nested) nested.insert(place.location);
  return nested;
}

// Whether `ancestor` is a checkpoint, and `location` one of its own parts.
bool owns(storage::Source& source, const std::string& ancestor, std::string_view location, const Layout& layout,
          KnownAncestors& known) {
  const auto [answer, is_new] = known.nested_checkpoints.try_emplace(ancestor);
  if (is_new) answer->second = nested_checkpoints(source, ancestor, layout);
  if (!answer->second) return false;
  for (; location.size() > ancestor.size(); location = parent_of(location)) {
    if (answer->second->contains(location)) return false;
  }
  return true;
}

// What lies in an archive is no part of a checkpoint around the archive.
bool is_archive(storage::Source& source, const std::string& location) {
  if (!archive::is_named_like_archive(name_of(location))) return false;
  const Result<storage::Entry> entry = source.stat(location);
  return entry && entry->kind == storage::Kind::file;
}

}  // namespace

std::string enclosing_checkpoint(storage::Source& source, const std::string& location, const Layout& layout,
                                 KnownAncestors& known) {
  // A checkpoint's deepest files are the chunks of arrays in nested directories, and this many levels covers them.
  int levels_left = 24;
  std::string found = location;
  for (std::string below = location; !is_top(below) && levels_left-- > 0; below = parent_of(below)) {
    if (below != location && is_archive(source, below)) break;
    const std::string ancestor(parent_of(below));
    if (!is_top(ancestor) && may_be_checkpoint(source, ancestor, name_of(below), layout, known) &&
        owns(source, ancestor, found, layout, known)) {
      found = ancestor;
    }
  }
  return found;
}

std::string enclosing_checkpoint(storage::Source& source, const std::string& location, const Layout& layout) {
  KnownAncestors known;
  return enclosing_checkpoint(source, location, layout, known);
}

Result<Place> open_place(const storage::RootContext& context, const std::string& location, const Layout& layout) {
  storage::Entry entry = CKPTDB_TRY(context.source->stat(location));
  std::unique_ptr<storage::Directory> directory =
      entry.kind == storage::Kind::directory ? std::make_unique<storage::Directory>(context, location)
                                             : CKPTDB_TRY(open_archive(context, {*context.source, location, entry}));
  if (directory) {
    if (!directory->open()) return fail(directory->open().error());
    if (CKPTDB_TRY(starts_checkpoint(layout.facts_of(*directory)))) return place_of(std::move(directory));
    const bool is_packed = entry.kind != storage::Kind::directory;
    return fail(Cause::unsupported, is_packed ? "The archive is not a checkpoint" : "The directory is not a checkpoint",
                location);
  }
  formats::Format* format = nullptr;
  if (entry.kind == storage::Kind::file) {
    if (std::optional<Place> place = CKPTDB_TRY(place_with_parts(context, location, layout))) return std::move(*place);
    format = CKPTDB_TRY(layout.named_file_format({*context.source, location, entry}));
  }
  if (format == nullptr)
    return fail(Cause::unsupported, "The file holds no weights, or is in no format that ckptdb reads", location);
  return Place{&context, location, nullptr, std::make_unique<storage::Entry>(std::move(entry)), format};
}

Result<model::Checkpoint> read_at(storage::Source& source, const std::string& location,
                                  const model::RootOptions& options) {
  CKPTDB_TRY(source.stat(location));
  const Layout layout(options);
  const storage::RootContext context{&source, enclosing_checkpoint(source, location, layout), options};
  Place place = CKPTDB_TRY(open_place(context, context.root, layout));
  return read_when_steady(survey(std::move(place), layout), layout);
}

}  // namespace ckptdb::checkpoint
