#include "decode/torch/forms.h"

#include <fmt/format.h>

#include <algorithm>

#include "decode/torch/script.h"
#include "decode/zip/member.h"
#include "util/text.h"
#include "util/utf8.h"

// Reads the two forms that torch.save writes: zip and legacy. A TorchScript program is a zip with more members.
namespace ckptdb::torch {
namespace {

using pickle::Pickle;

// All members of the zip lie in one folder, whose name varies.
std::string_view below_top(std::string_view name) {
  const std::size_t slash = name.find('/');
  return slash == std::string_view::npos ? std::string_view() : name.substr(slash + 1);
}

const zip::Member* member_named(const zip::Directory& directory, std::string_view name) {
  const auto found = std::ranges::find(directory.members, name, [](const auto& one) { return below_top(one.name); });
  return found != directory.members.end() ? &*found : nullptr;
}

// Reads the pickle by its local header alone, so the member's length is unknown.
Result<Pickle> read_without_directory(RangedReader& file, const zip::LocalHeader& header, pickle::Bounds bounds,
                                      std::int64_t most_inflated) {
  if (header.method == zip::Method::stored) return pickle::read_pickle(file, header.data_offset, bounds);
  RangedReader inflated(CKPTDB_TRY(zip::read_member(file, header, most_inflated)));
  Pickle saved = pickle::read_pickle(inflated, 0, bounds);
  if (saved.error && saved.error->cause == Cause::truncated && inflated.size() == most_inflated) {
    saved.error = {Cause::limit, "The deflated pickle is over the limit of 64 MiB"};
  }
  return saved;
}

Result<Pickle> read_pickle_member(RangedReader& file, const zip::Member& member,
                                  std::optional<RangedReader>& inflated) {
  // Asking for the local header and the pickle at once makes them one request.
  constexpr std::int64_t kHeaderRoom = 512;
  constexpr std::int64_t kMostAtOnce = std::int64_t{4} << 20;
  CKPTDB_TRY(file.up_to(member.header_offset, kHeaderRoom + std::min(member.packed_bytes, kMostAtOnce)));
  if (member.method == zip::Method::stored && !member.is_encrypted) {
    const std::int64_t offset = CKPTDB_TRY(zip::data_offset(file, member));
    return pickle::read_pickle(file, offset, {.end = offset + member.bytes});
  }
  if (member.bytes > kMostDeflatedPickleBytes) {
    return fail(Cause::limit, "The deflated pickle is over the limit of 64 MiB");
  }
  return pickle::read_pickle(inflated.emplace(CKPTDB_TRY(zip::read_member(file, member, member.bytes))));
}

// A member that cannot be unpacked gives a pickle with that error and no values.
Pickle read_named_pickle(RangedReader& file, std::string_view name, Archive& archive) {
  const auto is_named = [&](const zip::Member& member) {
    const std::string_view own = below_top(member.name);
    return own.size() == name.size() && lowercase(own) == name;
  };
  // PyTorch ignores the case of names, and need not choose the member that we do.
  if (std::ranges::count_if(archive.directory.members, is_named) > 1)
    archive.imports.mark_unknown(fmt::format("It has more than one {}", name));
  const zip::Member* member = member_named(archive.directory, name);
  if (member == nullptr) return {.error = Error{Cause::missing, fmt::format("The zip has no {}", name)}};
  Result<Pickle> read = read_pickle_member(file, *member, archive.inflated);
  return read ? std::move(*read) : Pickle{.error = std::move(read.error())};
}

Result<ScriptClasses> read_code(RangedReader& file, const zip::Directory& directory) {
  constexpr std::string_view kFolder = "code/";
  ScriptClasses classes;
  std::int64_t bytes_left = kMostCodeBytes;
  for (const zip::Member& member : directory.members) {
    const std::string_view name = below_top(member.name);
    if (!name.starts_with(kFolder) || !name.ends_with(".py")) continue;
    if (member.bytes > std::min(kMostCodeFileBytes, bytes_left))
      return fail(Cause::limit, "The code is over the limit of 64 MiB for a file, or of 1 GiB in all");
    bytes_left -= member.bytes;
    std::string code;
    CKPTDB_TRY(zip::stream_member(file, member, [&](std::string_view piece) -> Result<> {
      code += piece;
      return {};
    }));
    CKPTDB_TRY(classes.add_file(name.substr(kFolder.size()), code));
  }
  return classes;
}

Result<> read_script(RangedReader& file, Archive& archive) {
  const Pickle modules = read_named_pickle(file, "data.pkl", archive);
  const Result<ScriptClasses> classes = read_code(file, archive.directory);
  const Pickle constants = read_named_pickle(file, "constants.pkl", archive);
  archive.imports.add(modules);
  archive.imports.add(constants);
  archive.imports.all.add(model::Obstacle::format);
  if (modules.error || constants.error) return fail(modules.error ? *modules.error : *constants.error);
  if (!classes) return fail(classes.error());
  archive.contents = list_script(modules.document, constants.document, *classes);
  return {};
}

// The pickle of a program starts with the class of its top module.
Result<bool> starts_with_script_class(RangedReader& file, const zip::LocalHeader& header) {
  constexpr std::string_view kStart =
      "\x80\x02"
      "c__torch__";
  return CKPTDB_TRY(zip::read_member(file, header, kStart.size())).view() == kStart;
}

// `torch.save` writes its pickle first. `torch.jit.save` writes its extra files and its storages before that.
bool starts_like_script(RangedReader& file) {
  const Result<zip::LocalHeader> first = zip::read_local_header(file, 0);
  if (!first) return false;
  const std::string_view name = below_top(first->name);
  if (name == "data.pkl") return starts_with_script_class(file, *first).value_or(false);
  return name == "data/0" || name.starts_with("extra/");
}

Result<> match_storages(Archive& archive) {
  constexpr std::string_view kFolder = "data/";
  pickle::Storages& storages = archive.contents.storages;
  archive.members.resize(storages.size());
  for (const zip::Member& member : archive.directory.members) {
    const std::string_view name = below_top(member.name);
    std::optional<std::uint32_t> index;
    if (name.starts_with(kFolder)) index = storages.find(name.substr(kFolder.size()));
    if (archive.is_script && name.starts_with(kConstantsFolder)) index = storages.find(name);
    if (!index) continue;
    archive.members[*index] = &member;
    storages[*index].extent.length = member.packed_bytes;
  }
  for (std::size_t i = 0; i < storages.size(); ++i) {
    const pickle::Storage& storage = storages[i];
    if (storage.place != pickle::Storage::Place::outside) continue;
    if (archive.members[i] != nullptr && archive.members[i]->bytes >= storage.bytes) continue;
    const std::string name =
        fmt::format("{}{}", storage.key.starts_with(kConstantsFolder) ? "" : kFolder, escape_bytes(storage.key));
    if (archive.members[i] == nullptr) return fail(Cause::missing, fmt::format("The zip lacks the storage {}", name));
    return fail(Cause::truncated, fmt::format("The storage {} has {} bytes, but its tensors refer to {}", name,
                                              archive.members[i]->bytes, *storage.bytes));
  }
  return {};
}

Result<> read_cut_zip(RangedReader& file, const Error& why, Archive& archive) {
  archive.is_script = starts_like_script(file);
  const Result<zip::LocalHeader> first = zip::read_local_header(file, 0);
  if (archive.is_script || !first || below_top(first->name) != "data.pkl") {
    archive.imports.stop_at(why);
    return fail(why);
  }
  const Result<Pickle> saved = read_without_directory(file, *first, {}, kMostDeflatedPickleBytes);
  if (!saved) archive.imports.stop_at(saved.error());
  if (!saved || !list_saved_object(*saved, archive)) return fail(why);
  archive.contents.damage = why;
  return {};
}

struct Preamble {
  std::int64_t end = 0;
  bool is_big_endian = false;
};

// The legacy form starts with three small pickles: the magic number, the version and facts about the machine.
Result<Preamble> read_preamble(RangedReader& file, pickle::FileImports& imports) {
  constexpr std::int64_t kMostOpcodes = 256;
  pickle::Pickle last;
  for (int i = 0; i < 3; ++i) {
    last = pickle::read_pickle(file, last.end, {.opcodes = kMostOpcodes});
    imports.add(last);
    if (last.error) return fail(*last.error);
  }
  const pickle::Value is_little = last.document.root()["little_endian"];
  return Preamble{last.end, is_little.exists() && !is_little.is_true()};
}

// The legacy form ends with a pickled list of keys, then each key's storage: a 64-bit count and the elements.
Result<> place_storages(RangedReader& file, std::int64_t offset, Archive& archive) {
  constexpr std::int64_t kCountBytes = 8;
  pickle::Storages& storages = archive.contents.storages;
  const pickle::Pickle list = pickle::read_pickle(file, offset);
  archive.imports.add(list);
  if (list.error) return fail(*list.error);
  const pickle::Value keys = list.document.root();
  offset = list.end;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const std::optional<std::uint32_t> index = storages.find(keys.at(i).text());
    if (!index) return fail(Cause::corrupt, "The file lists a storage that no tensor uses");
    pickle::Storage& storage = storages[*index];
    if (!storage.bytes) return fail(Cause::unsupported, "A storage is of an unknown type");
    storage.extent = {saturating_plus(offset, kCountBytes), *storage.bytes};
    offset = saturating_plus(storage.extent.offset, storage.extent.length);
  }
  for (std::size_t i = 0; i < storages.size(); ++i) {
    if (storages[i].extent.offset != 0) continue;
    return fail(Cause::missing, fmt::format("The file lacks the storage {}", escape_bytes(storages[i].key)));
  }
  return file.require(0, offset);
}

}  // namespace

Result<> read_zip(RangedReader& file, Archive& archive) {
  Result<zip::Directory> directory = zip::read_directory(file);
  if (!directory) {
    const Cause cause = directory.error().cause;
    if (cause == Cause::truncated || cause == Cause::corrupt) return read_cut_zip(file, directory.error(), archive);
    archive.imports.stop_at(directory.error());
    return fail(directory.error());
  }
  archive.directory = std::move(*directory);
  archive.is_script = member_named(archive.directory, "constants.pkl") != nullptr;
  CKPTDB_TRY(archive.is_script ? read_script(file, archive)
                               : list_saved_object(read_named_pickle(file, "data.pkl", archive), archive));
  if (Result<> matched = match_storages(archive); !matched) archive.contents.damage = std::move(matched.error());
  return {};
}

Result<bool> is_script(RangedReader& file) {
  const zip::LocalHeader first = CKPTDB_TRY(zip::read_local_header(file, 0));
  if (below_top(first.name) == "data.pkl") return starts_with_script_class(file, first);
  const Result<zip::Directory> directory = zip::read_directory(file);
  if (directory) return member_named(*directory, "constants.pkl") != nullptr;
  if (directory.error().cause == Cause::truncated && starts_like_script(file)) return true;
  return fail(directory.error());
}

Result<std::optional<Pickle>> preview_zip(RangedReader& file, pickle::Bounds bounds) {
  constexpr std::int64_t kBytesPerOpcode = 16;
  zip::LocalHeader header = CKPTDB_TRY(zip::read_local_header(file, 0));
  if (below_top(header.name) != "data.pkl") {
    // Another tool may have repacked the zip in another order.
    const zip::Directory directory = CKPTDB_TRY(zip::read_directory(file));
    const zip::Member* member = member_named(directory, "data.pkl");
    if (member == nullptr) return std::nullopt;
    header = CKPTDB_TRY(zip::read_local_header(file, member->header_offset));
  }
  return CKPTDB_TRY(read_without_directory(file, header, bounds, bounds.opcodes * kBytesPerOpcode));
}

Result<bool> read_byte_order(RangedReader& file, const Archive& archive) {
  constexpr std::string_view kBig = "big";
  const zip::Member* member = member_named(archive.directory, "byteorder");
  if (member == nullptr) return archive.is_big_endian;
  return CKPTDB_TRY(zip::read_member(file, *member, kBig.size())).view() == kBig;
}

Result<> read_legacy(RangedReader& file, Archive& archive) {
  const Preamble preamble = CKPTDB_TRY(read_preamble(file, archive.imports));
  archive.is_big_endian = preamble.is_big_endian;
  const pickle::Pickle saved = pickle::read_pickle(file, preamble.end);
  CKPTDB_TRY(list_saved_object(saved, archive));
  if (Result<> placed = place_storages(file, saved.end, archive); !placed) {
    archive.contents.damage = std::move(placed.error());
  }
  return {};
}

Result<std::optional<pickle::Pickle>> preview_legacy(RangedReader& file, pickle::Bounds bounds) {
  pickle::FileImports unused;
  return pickle::read_pickle(file, CKPTDB_TRY(read_preamble(file, unused)).end, bounds);
}

}  // namespace ckptdb::torch
