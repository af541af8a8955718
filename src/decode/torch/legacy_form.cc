#include <fmt/format.h>

#include "decode/torch/forms.h"
#include "util/utf8.h"

namespace ckptdb::torch {
namespace {

struct Preamble {
  std::int64_t end = 0;
  bool is_big_endian = false;
};

// Three small pickles hold the magic number, the form's version and facts about the machine.
Result<Preamble> read_preamble(RangedReader& file) {
  constexpr std::int64_t kMostOpcodes = 256;
  pickle::Pickle last;
  for (int i = 0; i < 3; ++i) {
    last = pickle::read_pickle(file, last.end, {.opcodes = kMostOpcodes});
    if (last.error) return fail(*last.error);
  }
  const pickle::Value is_little = last.document.root()["little_endian"];
  return Preamble{last.end, is_little.exists() && !is_little.is_true()};
}

// After a pickled list of keys comes each storage in that order, as a 64-bit count and the elements.
Result<> place_storages(RangedReader& file, std::int64_t offset, pickle::Storages& storages) {
  constexpr std::int64_t kCountBytes = 8;
  const pickle::Pickle list = pickle::read_pickle(file, offset);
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

Result<> read_legacy(RangedReader& file, Archive& archive) {
  const Preamble preamble = CKPTDB_TRY(read_preamble(file));
  archive.is_big_endian = preamble.is_big_endian;
  const pickle::Pickle saved = pickle::read_pickle(file, preamble.end);
  CKPTDB_TRY(list_saved_object(saved, archive));
  if (Result<> placed = place_storages(file, saved.end, archive.contents.storages); !placed) {
    archive.contents.damage = std::move(placed.error());
  }
  return {};
}

Result<std::optional<pickle::Pickle>> preview_legacy(RangedReader& file, pickle::Bounds bounds) {
  return pickle::read_pickle(file, CKPTDB_TRY(read_preamble(file)).end, bounds);
}

}  // namespace ckptdb::torch
