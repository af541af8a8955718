#include "formats/zip_check.h"

#include <memory>
#include <span>

#include "decode/zip/member.h"
#include "formats/tensor_file.h"

namespace ckptdb::formats {
namespace {

void check_members(const storage::File& file, std::span<const zip::Member> members, DataCheck& check) {
  Result<RangedReader> reader = open_reader(file, Reach::all);
  if (!reader) return check.report(reader.error());
  for (const zip::Member& member : members) {
    const Result<> outcome =
        in_file(zip::stream_member(*reader, member, [](std::string_view) { return Result<>(); }), file.location());
    check.count_chunks(1);
    if (outcome) {
      check.count_bytes(member.packed_bytes);
      continue;
    }
    check.report(outcome.error());
    if (model::is_storage_fault(outcome.error().cause)) return;
  }
}

}  // namespace

void check_zip(const storage::File& file, DataCheck& check) {
  Result<RangedReader> reader = open_reader(file);
  Result<zip::Directory> parsed = reader ? zip::read_directory(*reader) : fail(reader.error());
  if (!parsed) {
    if (model::is_storage_fault(parsed.error().cause)) check.report(parsed.error());
    return;
  }
  constexpr std::int64_t kBatchBytes = std::int64_t{64} << 20;
  const auto directory = std::make_shared<const zip::Directory>(std::move(*parsed));
  for (std::span<const zip::Member> rest = directory->members; !rest.empty();) {
    std::size_t count = 0;
    for (std::int64_t bytes = 0; count < rest.size() && bytes < kBatchBytes; ++count) bytes += rest[count].packed_bytes;
    check.share_out([file, directory, batch = rest.first(count), &check] { check_members(file, batch, check); });
    rest = rest.subspan(count);
  }
}

}  // namespace ckptdb::formats
