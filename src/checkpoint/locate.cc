#include "checkpoint/locate.h"

#include <algorithm>

#include "checkpoint/names.h"
#include "util/location.h"
#include "util/text.h"

namespace ckptdb::checkpoint {
namespace {

// An ancestor may be huge, or not ours to list, so it is listed only if a name or a cheap probe gives reason.
bool shows_signs(storage::Source& source, const std::string& ancestor, std::string_view child) {
  if (is_temporary(name_of(ancestor)) || (parse_step(name_of(ancestor)).step && !parse_step(child).step)) return true;
  if (is_one_of(child, {"_METADATA", "checkpoint", ".zarray", "zarr.json"})) return true;
  for (const std::string_view name : {kMarkerName, kV1MarkerName, std::string_view("_METADATA"),
                                      std::string_view("manifest.ocdbt"), std::string_view("_sharding")}) {
    const Result<storage::Entry> probe = source.stat(child_of(ancestor, name));
    if (probe) return true;
    if (probe.error().cause != Cause::missing) return false;
  }
  return false;
}

// A `_METADATA` saved into a directory of other things does not make all those its checkpoint.
bool is_stray_metadata(const storage::Directory& directory) {
  const auto is_orbaxs = [](std::string_view name) {
    return is_one_of(name, {"manifest.ocdbt", "_sharding", "_strings.json", "checkpoint"}) ||
           name.starts_with("ocdbt.process_");
  };
  if (!directory.has("_METADATA") || is_marked(directory) || parse_step(directory.name()).step) return false;
  const auto& files = directory.files();
  const auto& below = directory.subdirectories();
  return files.size() + below.size() > 1 &&
         std::none_of(files.begin(), files.end(), [&](const auto& file) { return is_orbaxs(file.name); }) &&
         std::none_of(below.begin(), below.end(), [&](const auto& one) {
           return is_orbaxs(one->name()) || (contains(one->name(), ".") && one->open() && one->has(".zarray"));
         });
}

// Whether `ancestor` is a checkpoint, and `location` one of its own parts.
bool owns(storage::Source& source, const std::string& ancestor, const std::string& location, const Layout& layout) {
  const storage::RootContext context{&source, ancestor};
  auto directory = std::make_unique<storage::Directory>(context, ancestor);
  if (!directory->open() || is_stray_metadata(*directory) || !layout.starts_checkpoint(*directory).value_or(false)) {
    return false;
  }
  const Survey whole = survey(place_of(std::move(directory)), layout);
  return std::none_of(whole.nested.begin(), whole.nested.end(),
                      [&](const Place& nested) { return is_within(location, nested.location); });
}

}  // namespace

std::string enclosing_checkpoint(storage::Source& source, const std::string& location, const Layout& layout) {
  // The deepest that a checkpoint's own files lie: a chunk of a zarr v3 array in a nested item.
  int levels_left = 10;
  std::string found = location;
  for (std::string below = location; !is_top(below) && levels_left-- > 0; below = parent_of(below)) {
    const std::string ancestor(parent_of(below));
    if (!is_top(ancestor) && shows_signs(source, ancestor, name_of(below)) && owns(source, ancestor, found, layout)) {
      found = ancestor;
    }
  }
  return found;
}

Result<Place> open_place(const storage::RootContext& context, const std::string& location, const Layout& layout) {
  storage::Entry entry = CKPTDB_TRY(context.source->stat(location));
  if (entry.kind == storage::Kind::directory) {
    auto directory = std::make_unique<storage::Directory>(context, location);
    if (!directory->open()) return fail(directory->open().error());
    if (CKPTDB_TRY(layout.starts_checkpoint(*directory))) return place_of(std::move(directory));
    return fail(Cause::unsupported, "The directory is not a checkpoint", location);
  }
  formats::Format* format = nullptr;
  if (entry.kind == storage::Kind::file)
    format = CKPTDB_TRY(layout.named_file_format({*context.source, location, entry}));
  if (format == nullptr)
    return fail(Cause::unsupported, "It is neither a Flax checkpoint nor a _METADATA file", location);
  return Place{&context, location, nullptr, std::make_unique<storage::Entry>(std::move(entry)), format};
}

Result<model::Checkpoint> read_at(storage::Source& source, const std::string& location,
                                  const model::RootOptions& options) {
  CKPTDB_TRY(source.stat(location));
  const Formats formats(options);
  formats::Sniffer sniffer;
  const Layout layout(formats, sniffer);
  const storage::RootContext context{&source, enclosing_checkpoint(source, location, layout), options};
  Place place = CKPTDB_TRY(open_place(context, context.root, layout));
  return read_settled(survey(std::move(place), layout), layout);
}

}  // namespace ckptdb::checkpoint
