#include "formats/tensor_file.h"

#include <iterator>
#include <memory>
#include <span>

#include "decode/zip/member.h"
#include "util/lfs.h"
#include "util/location.h"

namespace ckptdb::formats {
namespace {

// On a disk the cost of a read grows with its size. In a bucket the round trip dominates.
RangedReader::ReadAhead read_ahead_for(const storage::File& file, Reach reach) {
  constexpr std::int64_t kKiB = 1024;
  constexpr std::int64_t kMiB = kKiB * kKiB;
  // Only the pages around a header are kept from the pass over a compressed tar.
  if (file.entry().packing() == storage::Packing::streamed && reach != Reach::all) return {kKiB, 4 * kKiB};
  if (file.traits().reads_by_request) {
    if (reach != Reach::scattered) return {512 * kKiB, 12 * kMiB};
    return {file.size() <= 8 * kMiB ? file.size() : 64 * kKiB, 64 * kKiB};
  }
  if (reach == Reach::scattered) return {kKiB, 4 * kKiB};
  return {16 * kKiB, reach == Reach::all ? kMiB : 64 * kKiB};
}

void check_members(const storage::File& file, std::span<const zip::Member> members, DataCheck& check) {
  Result<RangedReader> reader = open_reader(file, Reach::all);
  if (!reader) return check.report(reader.error());
  for (const zip::Member& member : members) {
    if (check.should_stop()) return;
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

Result<RangedReader> open_reader(const storage::File& file, Reach reach) {
  if (file.size() == 0) return fail(Cause::truncated, "The file is empty", file.location());
  RangedReader reader(
      file.size(),
      [open = CKPTDB_TRY(file.kept_open())](std::int64_t offset, std::int64_t length) {
        return open.read(offset, length);
      },
      read_ahead_for(file, reach));
  if (has_lfs_pointer_size(file.size()) && is_lfs_pointer(CKPTDB_TRY(reader.read(0, file.size())))) {
    return fail_as_lfs_pointer(file.location());
  }
  return reader;
}

Result<bool> judge_file(const storage::File& file, Likelihood likelihood, ContentJudge judge) {
  Result<RangedReader> reader = open_reader(file);
  Result<bool> answer = reader ? judge(*reader, name_of(file.location())) : fail(reader.error());
  if (answer || model::is_storage_fault(answer.error().cause) || answer.error().cause == Cause::archived) {
    return in_file(std::move(answer), file.location());
  }
  return likelihood == Likelihood::likely;
}

void FileLeaves::add(std::string_view key, model::RawLeaf leaf, Amount bytes_in_file) {
  leaf.keys = tree.text.keep(std::span<const std::string_view>(&key, 1));
  tree.leaves.push_back(leaf);
  stored_bytes.push_back(bytes_in_file);
}

void FileLeaves::stop_at(Error error, const storage::File& file) {
  if (error.location.empty()) error.location = file.location();
  health.add(error);
  is_partial = true;
}

void FileLeaves::append(FileLeaves other) {
  if (!stored_bytes.empty() || !other.stored_bytes.empty()) {
    stored_bytes.resize(tree.leaves.size());
    other.stored_bytes.resize(other.tree.leaves.size());
    stored_bytes.insert(stored_bytes.end(), other.stored_bytes.begin(), other.stored_bytes.end());
  }
  tree.leaves.insert(tree.leaves.end(), other.tree.leaves.begin(), other.tree.leaves.end());
  appended_text.push_back(std::move(other.tree.text));
  std::move(other.appended_text.begin(), other.appended_text.end(), std::back_inserter(appended_text));
  is_partial |= other.is_partial;
  has_unlisted_values |= other.has_unlisted_values;
  has_optimizer |= other.has_optimizer;
  if (plain_values.empty()) plain_values = std::move(other.plain_values);
  std::ranges::move(other.tree.scalars, std::back_inserter(tree.scalars));
  health.add(std::move(other.health));
  imports.add(std::move(other.imports));
  if (!custom_metadata) custom_metadata = std::move(other.custom_metadata);
}

void check_zip(const storage::File& file, DataCheck& check) {
  Result<RangedReader> reader = open_reader(file);
  Result<zip::Directory> parsed = reader ? zip::read_directory(*reader) : fail(reader.error());
  if (!parsed) {
    if (model::is_storage_fault(parsed.error().cause)) check.report(parsed.error());
    return;
  }
  check_zip_members(file, std::move(*parsed), check);
}

void check_zip_members(const storage::File& file, zip::Directory members, DataCheck& check) {
  constexpr std::int64_t kBatchBytes = std::int64_t{64} << 20;
  const auto directory = std::make_shared<const zip::Directory>(std::move(members));
  for (std::span<const zip::Member> rest = directory->members; !rest.empty();) {
    std::size_t count = 0;
    for (std::int64_t bytes = 0; count < rest.size() && bytes < kBatchBytes; ++count) bytes += rest[count].packed_bytes;
    check.share_out([file, directory, batch = rest.first(count), &check] { check_members(file, batch, check); });
    rest = rest.subspan(count);
  }
}

}  // namespace ckptdb::formats
