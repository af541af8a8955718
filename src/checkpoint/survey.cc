#include "checkpoint/survey.h"

#include <algorithm>

#include "checkpoint/names.h"
#include "checkpoint/version.h"
#include "storage/open_directories.h"
#include "util/location.h"

namespace ckptdb::checkpoint {
namespace {

using storage::Directory;

class Surveyor {
 public:
  Surveyor(Survey& survey, const Layout& layout) : survey_(survey), layout_(layout) {}

  void survey_directory(Directory& top) {
    constexpr std::size_t kUsualDirectories = 8;
    survey_.directories.reserve(kUsualDirectories);
    top_ = &top;
    visit(top, {.gathers_items = is_marked(top)}, or_note_error(layout_.item_format(top)));
  }

 private:
  struct Context {
    bool gathers_items = false;  // A marker above claims the items here for the checkpoint.
    bool is_data = false;
    bool is_behind_link = false;
    const formats::Format* enclosing_item = nullptr;
  };

  template <typename T>
  T or_note_error(const Result<T>& answer) {
    if (!answer) survey_.errors.push_back(answer.error());
    return answer.value_or(T{});
  }

  void visit(Directory& directory, Context context, formats::Format* item) {
    survey_.directories.push_back(&directory);
    survey_.holds_mount_point |=
        &directory != top_ && (directory.is_mount_point() || directory.device() != top_->device());
    if (item != nullptr) {
      survey_.items.push_back({item, {.directory = &directory}});
      context.enclosing_item = item;
    }
    if (context.enclosing_item == nullptr) survey_.plain_directories.push_back(&directory);
    if (!context.is_data && (item != nullptr || context.enclosing_item == nullptr))
      split_off_other_checkpoints(directory, context);
    survey_.tally.add(directory, layout_);

    if (!context.is_behind_link) directory.follow_links_out_of_root();
    std::vector<std::string> nested;
    for (const auto& below : directory.subdirectories()) {
      if (!visit_if_ours(*below, directory, context)) nested.emplace_back(below->name());
    }
    for (auto& below : directory.take_subdirectories(nested)) add_nested(place_of(std::move(below)), context);
  }

  // A run may keep its final model at its top, around its steps. Anywhere else, what is inside is a part.
  void add_nested(Place place, const Context& context) {
    place.may_be_part =
        survey_.place.may_be_part || context.enclosing_item != nullptr || has_step(*top_) || has_own_commit(*top_);
    survey_.nested.push_back(std::move(place));
  }

  bool visit_if_ours(Directory& directory, Directory& parent, Context context) {
    if (const Result<>& opened = directory.open(); !opened) {
      note_unlisted(opened.error());
      return true;
    }
    context.is_behind_link |= std::any_of(parent.skipped().begin(), parent.skipped().end(),
                                          [&](const auto& link) { return link.entry.name == directory.name(); });
    context.is_data |= context.enclosing_item != nullptr && context.enclosing_item->is_item_data(directory);
    formats::Format* item = nullptr;
    if (!context.is_data) {
      item = format_of(directory, parent, context);
      if (item != nullptr) {
        const bool is_gathered =
            (!has_own_commit(directory) || is_whole_save(parent)) && gathers(parent, directory.name(), context);
        if (!is_gathered && !(may_be_grouped(directory) && groups(parent))) return false;
        context.gathers_items |= is_marked(directory);
      } else if (is_marked(directory)) {
        context.gathers_items &= is_marked(parent) && !is_whole_save(directory);
        if (!context.gathers_items && holds_items(directory)) return false;
      } else if (is_model_directory(directory) && layout_.is_in_selected_format(directory)) {
        if (!takes_model(parent, directory, context)) return false;
      } else {
        if (or_note_error(layout_.groups_items(directory, context.enclosing_item != nullptr))) return false;
        context.gathers_items &= !has_step(directory);
      }
    }
    visit(directory, context, item);
    return true;
  }

  formats::Format* format_of(Directory& directory, const Directory& parent, const Context& context) {
    const bool is_below_item = context.enclosing_item != nullptr;
    if (formats::Format* format = or_note_error(layout_.item_format(directory, is_below_item))) return format;
    const bool is_expected = !is_below_item && is_marked(parent) && !is_marked(directory);
    return is_expected ? layout_.bare_tree_format(directory) : nullptr;
  }

  // A save may nest its items in unmarked directories, so a marker further up also gathers what has no step.
  static bool gathers(const Directory& parent, std::string_view name, const Context& context) {
    return context.gathers_items && (is_marked(parent) || !has_step(parent, name));
  }

  bool takes_model(Directory& parent, const Directory& model, const Context& context) {
    return gathers(parent, model.name(), context) || is_component(parent, model) ||
           (!has_step(model) && groups(parent));
  }

  bool groups(Directory& parent) {
    if (&parent != top_) return false;
    if (!top_groups_items_) top_groups_items_ = or_note_error(layout_.groups_items(parent));
    return *top_groups_items_;
  }

  bool holds_items(const Directory& directory) {
    if (!layout_.item_files(directory).found.empty()) return true;
    return std::any_of(directory.subdirectories().begin(), directory.subdirectories().end(), [&](const auto& below) {
      return below->open() && (is_marked(*below) || is_model_directory(*below) ||
                               layout_.item_format(*below).value_or(nullptr) != nullptr);
    });
  }

  void split_off_other_checkpoints(Directory& directory, const Context& context) {
    formats::Claims files = layout_.item_files(directory);
    std::move(files.errors.begin(), files.errors.end(), std::back_inserter(survey_.errors));
    std::vector<formats::Claim> ours;
    std::vector<formats::Claim> others;
    for (formats::Claim& file : files.found) {
      const bool joins = gathers(directory, file.name, context) ||
                         (!has_step(directory, file.name) && (is_model_directory(directory) || groups(directory)));
      (joins ? ours : others).push_back(std::move(file));
    }
    for (Place& place : take_places(directory, others)) add_nested(std::move(place), context);
    for (const formats::Claim& claim : ours) {
      formats::ItemPlace place{.file = directory.handle(*directory.file(claim.name)), .beside = &directory};
      for (const std::string& part : claim.parts) place.parts.push_back(directory.handle(*directory.file(part)));
      survey_.items.push_back({claim.format, std::move(place)});
    }
  }

  void note_unlisted(Error error) {
    survey_.tally.add_fact(error.location);
    if (error.cause == Cause::skipped) {
      survey_.holds_mount_point = true;
      return;
    }
    if (error.cause == Cause::missing) error = {Cause::changed, "It vanished during the scan", error.location};
    survey_.errors.push_back(std::move(error));
  }

  Survey& survey_;
  const Layout& layout_;
  Directory* top_ = nullptr;
  std::optional<bool> top_groups_items_;
};

void survey_files(Survey& survey) {
  const Place& at = survey.place;
  formats::ItemPlace item{.file = storage::File(*at.context->source, at.location, *at.file)};
  survey.tally.add(*at.file);
  for (const storage::Entry& part : at.parts) {
    item.parts.emplace_back(*at.context->source, child_of(parent_of(at.location), part.name), part);
    survey.tally.add(part);
  }
  survey.items.push_back({at.file_format, std::move(item)});
}

}  // namespace

Survey survey(Place place, const Layout& layout) {
  Survey result{.place = std::move(place)};
  const Place& at = result.place;
  if (at.directory) {
    Surveyor(result, layout).survey_directory(*at.directory);
  } else {
    survey_files(result);
  }
  result.tally.add_fact(std::to_string(kLayoutVersion) + model::fingerprint_text(at.context->options));
  if (at.may_be_part) result.tally.add_fact("part");
  for (const SurveyedItem& item : result.items) result.tally.add_item(item.place.location(), *item.format);
  return result;
}

Result<Survey> survey_again(const Place& place, const Layout& layout) {
  storage::OpenDirectories::forget();
  const auto gone = [&] { return fail(Cause::missing, "It is no longer a checkpoint", place.location); };
  const auto survey_like_before = [&](Place again) {
    again.may_be_part = place.may_be_part;
    return survey(std::move(again), layout);
  };
  if (!place.directory) {
    std::optional<Place> with_parts = CKPTDB_TRY(place_with_parts(*place.context, place.location, layout));
    if (with_parts) return survey_like_before(std::move(*with_parts));
    auto entry = std::make_unique<storage::Entry>(CKPTDB_TRY(place.context->source->stat(place.location)));
    const bool is_same_link = !entry->is_link() || place.context->options.follow_symlinks ||
                              is_within(entry->detail->link_target, place.context->root);
    if (entry->kind != storage::Kind::file || !is_same_link) return gone();
    return survey_like_before({place.context, place.location, nullptr, std::move(entry), place.file_format});
  }
  std::unique_ptr<Directory> directory = place.directory->afresh();
  if (!directory->open()) return fail(directory->open().error());
  if (!CKPTDB_TRY(layout.starts_checkpoint(*directory))) return gone();
  return survey_like_before(place_of(std::move(directory)));
}

}  // namespace ckptdb::checkpoint
