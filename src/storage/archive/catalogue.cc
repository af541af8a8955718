#include "storage/archive/catalogue.h"

#include <fmt/format.h>

#include <algorithm>

#include "decode/zip/directory.h"
#include "util/checked.h"
#include "util/clock.h"
#include "util/human.h"
#include "util/text.h"

namespace ckptdb::archive {
namespace {

using Form = Member::Form;

// Gives nothing for a name that would lead out of the archive.
std::optional<std::string> path_of(std::string_view name) {
  if (name.starts_with('/') || name.find('\0') != std::string_view::npos) return std::nullopt;
  std::vector<std::string_view> parts = split(name, '/');
  std::erase_if(parts, [](std::string_view part) { return part.empty() || part == "."; });
  if (parts.empty() || std::ranges::count(parts, "..") > 0) return std::nullopt;
  return joined(parts, "/");
}

Form form_of(tar::Type type) {
  switch (type) {
    case tar::Type::file:
      return Form::stored;
    case tar::Type::directory:
      return Form::directory;
    case tar::Type::link:
    case tar::Type::hard_link:
      return Form::link;
    case tar::Type::sparse_file:
      return Form::unsupported;
    case tar::Type::other:
      break;
  }
  return Form::special;
}

// Some of Windows' tools write backslashes in place of slashes.
std::string name_in_zip(std::string_view name) {
  std::string text(name);
  if (!contains(name, "/")) std::ranges::replace(text, '\\', '/');
  return text;
}

Form form_of(const zip::Member& member) {
  if (name_in_zip(member.name).ends_with('/')) return Form::directory;
  if (member.is_link) return Form::link;
  if (member.is_encrypted) return Form::unsupported;
  if (member.method == zip::Method::stored) return Form::stored;
  return member.method == zip::Method::deflated ? Form::deflated : Form::unsupported;
}

Member from_zip(const zip::Member& member) {
  return {.form = form_of(member),
          .crc = member.crc,
          .offset = member.header_offset,
          .bytes = member.bytes,
          .packed_bytes = member.packed_bytes,
          .modified_ns = member.modified_at * kNanosecondsPerSecond};
}

}  // namespace

Result<> Catalogue::add(std::string_view name, Member member) {
  name_bytes_ += name.size() + member.link_target.size();
  if (++count_ > kMostMembers || name_bytes_ > kMostNameBytes) {
    return fail(Cause::limit, fmt::format("The archive is over the limit of {} members, or of {} of names",
                                          with_commas(kMostMembers), human_bytes(kMostNameBytes)));
  }
  const std::optional<std::string> path = path_of(name);
  if (!path) return {};
  last_path = *path;
  member.path = member.form == Form::directory ? *path + '/' : *path;
  members_.push_back(std::move(member));
  return {};
}

// Of members with the same path, the last one stays, as it would on unpacking.
Result<Catalogue> Catalogue::finish(const Result<>& walk) && {
  if (!walk && !is_about_content(walk.error().cause)) return fail(walk.error());
  if (!walk) fault = walk.error();
  std::ranges::reverse(members_);
  std::ranges::stable_sort(members_, {}, &Member::path);
  members_.erase(std::ranges::unique(members_, {}, &Member::path).begin(), members_.end());
  members_.shrink_to_fit();
  for (Member& link : members_) {
    const Member* target = link.is_hard_link ? find(path_of(link.link_target).value_or("")) : nullptr;
    if (target == nullptr || target->form != Form::stored || target->offset >= link.offset) continue;
    link = {.path = std::move(link.path),
            .is_hard_link = true,
            .offset = target->offset,
            .bytes = target->bytes,
            .packed_bytes = target->bytes,
            .modified_ns = link.modified_ns};
  }
  return std::move(*this);
}

Result<Catalogue> Catalogue::of_tar(tar::Reader& reader, const std::function<Result<>(const tar::Member&)>& on_member) {
  Catalogue catalogue;
  const auto walk = [&]() -> Result<> {
    while (const std::optional<tar::Member> one = CKPTDB_TRY(reader.next())) {
      CKPTDB_TRY(on_member(*one));
      CKPTDB_TRY(catalogue.add(one->name, {.link_target = one->link_target,
                                           .form = form_of(one->type),
                                           .is_hard_link = one->type == tar::Type::hard_link,
                                           .offset = one->offset,
                                           .bytes = one->bytes,
                                           .packed_bytes = one->bytes,
                                           .modified_ns = one->modified_ns}));
    }
    return {};
  };
  const Result<> outcome = walk();
  return std::move(catalogue).finish(outcome);
}

// Without the directory, each local header leads to the next for as long as the headers state their sizes.
Result<> Catalogue::add_by_local_headers(RangedReader& file) {
  for (std::int64_t offset = 0;;) {
    const zip::LocalMember local = CKPTDB_TRY(zip::read_local_member(file, offset));
    Member member = from_zip(local.member);
    const std::int64_t left = std::max<std::int64_t>(file.size() - local.data_offset, 0);
    const bool is_last = !local.has_sizes || member.packed_bytes > left;
    if (is_last && member.form != Form::directory) {
      member.bytes = member.packed_bytes = left;
      member.crc = 0;
      if (member.form != Form::stored || !local.has_sizes) member.form = Form::cut_short;
    }
    offset = saturating_plus(local.data_offset, member.packed_bytes);
    CKPTDB_TRY(add(name_in_zip(local.member.name), std::move(member)));
    if (is_last) return {};
  }
}

Result<> Catalogue::add_zip_members(RangedReader& file) {
  const Result<zip::Directory> directory = zip::read_directory(file, kMostNameBytes);
  if (!directory) {
    const Cause cause = directory.error().cause;
    if (cause != Cause::truncated && cause != Cause::corrupt) return fail(directory.error());
    const Result<> walk = add_by_local_headers(file);
    return fail(walk || is_about_content(walk.error().cause) ? directory.error() : walk.error());
  }
  // A zip bomb points many members at the same bytes.
  std::int64_t packed_bytes = 0;
  for (const zip::Member& member : directory->members) {
    packed_bytes = saturating_plus(packed_bytes, member.packed_bytes);
    if (packed_bytes > file.size()) return fail(Cause::corrupt, "The zip's members overlap");
    CKPTDB_TRY(add(name_in_zip(member.name), from_zip(member)));
  }
  return {};
}

Result<Catalogue> Catalogue::of_zip(RangedReader& file) {
  Catalogue catalogue;
  catalogue.is_zip = true;
  const Result<> outcome = catalogue.add_zip_members(file);
  return std::move(catalogue).finish(outcome);
}

void Catalogue::end_at(std::int64_t size) {
  for (Member& member : members_) {
    member.bytes = member.packed_bytes = std::clamp<std::int64_t>(size - member.offset, 0, member.bytes);
  }
}

std::span<const Member> Catalogue::starting_with(std::string_view prefix) const {
  const auto first = std::ranges::lower_bound(members_, prefix, std::less(), &Member::path);
  return {first,
          std::partition_point(first, members_.end(), [&](const Member& one) { return one.path.starts_with(prefix); })};
}

const Member* Catalogue::find(std::string_view path) const {
  const std::span<const Member> found = starting_with(path);
  return !found.empty() && found.front().path == path ? found.data() : nullptr;
}

}  // namespace ckptdb::archive
