#include "checkpoint/survey.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "checkpoint/grouping.h"
#include "checkpoint/names.h"
#include "formats/builtin/registry.h"
#include "storage/open_directories.h"
#include "util/location.h"

namespace ckptdb::checkpoint {
namespace {

using storage::Directory;

void add_item(const Grouping::Item& item, Survey& survey) {
  const auto [directory, claim, why] = item.member;
  if (claim == nullptr) return survey.items.push_back({item.format, {.directory = directory}, why});
  formats::ItemPlace place{.file = directory->handle(*directory->file(claim->name)), .beside = directory};
  for (const std::string& part : claim->parts) place.parts.push_back(directory->handle(*directory->file(part)));
  survey.items.push_back({item.format, std::move(place), why});
}

// Takes nested checkpoints out of the listings, so that their files do not count for the checkpoint around them.
void take_out_nested(const std::vector<Grouping::Nested>& all, Survey& survey) {
  struct Taken {
    std::vector<formats::Claim> files;
    std::vector<std::string> directories;
    bool may_be_part = false;
  };
  std::map<std::string_view, std::pair<Directory*, Taken>> by_parent;
  for (const auto& [member, parent, may_be_part] : all) {
    Taken& taken = by_parent.try_emplace(parent->location(), parent, Taken()).first->second.second;
    member.file != nullptr ? taken.files.push_back(*member.file)
                           : taken.directories.push_back(std::string(member.directory->name()));
    taken.may_be_part = may_be_part || survey.place.may_be_part;
  }
  for (const auto& [parent, taken] : std::views::values(by_parent)) {
    std::vector<Place> places = take_places(*parent, taken.files);
    for (auto& below : parent->take_subdirectories(taken.directories)) places.push_back(place_of(std::move(below)));
    for (Place& place : places) survey.nested.emplace_back(std::move(place)).may_be_part = taken.may_be_part;
  }
}

void add_unlisted(Error error, Survey& survey) {
  survey.tally.add_fact(error.location);
  survey.holds_mount_point |= error.cause == Cause::skipped;
  if (error.cause == Cause::missing) error = {Cause::changed, "It vanished during the scan", error.location};
  if (error.cause != Cause::skipped) survey.errors.push_back(std::move(error));
}

void survey_directory(Survey& survey, const Layout& layout) {
  Directory& top = *survey.place.directory;
  Grouping grouping = group(layout.facts_of(top));
  // A file's handle points into its directory's entries, so entries must be removed before any handle is made.
  take_out_nested(grouping.nested, survey);
  for (const Grouping::Item& item : grouping.items) add_item(item, survey);
  survey.directories.reserve(grouping.directories.size());
  for (const auto& [directory, facts, is_plain] : grouping.directories) {
    survey.directories.push_back(
        {directory, is_plain || directory == &top ? facts->signs() : std::span<const frameworks::FoundSign>(),
         is_plain});
    survey.holds_mount_point |=
        directory != &top && (directory->is_mount_point() || directory->device() != top.device());
    survey.tally.add(*directory, layout);
  }
  survey.errors = std::move(grouping.errors);
  for (Error& error : grouping.unlisted) add_unlisted(std::move(error), survey);
}

void survey_files(Survey& survey) {
  const Place& at = survey.place;
  formats::ItemPlace item{.file = storage::File(*at.context->source, at.location, *at.file)};
  item.around = std::make_shared<Directory>(*at.context, std::string(parent_of(at.location)));
  survey.tally.add(*at.file);
  for (const storage::Entry& part : at.parts) {
    item.parts.emplace_back(*at.context->source, child_of(parent_of(at.location), part.name), part);
    survey.tally.add(part);
  }
  survey.items.push_back({at.file_format, std::move(item)});
}

}  // namespace

std::string reader_versions() {
  std::string text = std::to_string(kLayoutVersion);
  for (const auto& format : formats::make_formats()) text += fmt::format(".{}", format->version());
  return text;
}

Place place_of(std::unique_ptr<storage::Directory> directory) {
  return {&directory->context(), directory->location(), std::move(directory)};
}

std::vector<Place> take_places(storage::Directory& directory, const std::vector<formats::Claim>& claims) {
  std::vector<std::string> names;
  for (const formats::Claim& claim : claims) {
    names.push_back(claim.name);
    names.insert(names.end(), claim.parts.begin(), claim.parts.end());
  }
  std::sort(names.begin(), names.end());
  std::vector<storage::Entry> entries = directory.take_files(names);
  const auto take = [&](const std::string& name) {
    return std::move(entries.at(std::lower_bound(names.begin(), names.end(), name) - names.begin()));
  };

  std::vector<Place> places;
  places.reserve(claims.size());
  for (const formats::Claim& claim : claims) {
    places.push_back({&directory.context(), child_of(directory.location(), claim.name), nullptr,
                      std::make_unique<storage::Entry>(take(claim.name)), claim.format});
    for (const std::string& part : claim.parts) places.back().parts.push_back(take(part));
  }
  return places;
}

Result<std::optional<Place>> place_with_parts(const storage::RootContext& context, const std::string& location,
                                              const Layout& layout) {
  const std::string_view name = name_of(location);
  if (!layout.may_be_one_of_parts(name)) return std::nullopt;

  const auto directory = storage::Directory(context, std::string(parent_of(location))).afresh();
  if (!directory->open()) return fail(directory->open().error());
  for (const formats::Claim& claim : layout.facts_of(*directory).files().found) {
    if (claim.name == name || std::count(claim.parts.begin(), claim.parts.end(), name) > 0) {
      return std::move(take_places(*directory, {claim}).front());
    }
  }
  return std::nullopt;
}

Survey survey(Place place, const Layout& layout) {
  Survey result{.place = std::move(place)};
  const Place& at = result.place;
  if (at.directory) {
    survey_directory(result, layout);
  } else {
    survey_files(result);
  }
  result.tally.add_fact(std::to_string(kLayoutVersion) + model::fingerprint_text(at.context->options));
  if (at.may_be_part) result.tally.add_fact("part");
  for (const SurveyedItem& item : result.items) result.tally.add_item(item.place.location(), item.format->question());
  return result;
}

const storage::ArchiveFacts* archive_of(const Survey& survey) {
  const Place& place = survey.place;
  if (place.directory) return place.directory->archive();
  return place.file->detail ? place.file->detail->archive.get() : nullptr;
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
  if (!CKPTDB_TRY(starts_checkpoint(layout.facts_of(*directory)))) return gone();
  return survey_like_before(place_of(std::move(directory)));
}

}  // namespace ckptdb::checkpoint
