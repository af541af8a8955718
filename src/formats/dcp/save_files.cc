#include "formats/dcp/save_files.h"

#include <fmt/format.h>

#include <algorithm>

#include "formats/tensor_file.h"
#include "storage/name_ranges.h"

namespace ckptdb::dcp {
namespace {

constexpr std::string_view kRankPrefix = "__";

bool is_ranks_metadata(std::string_view name) { return name.starts_with(kRankPrefix) && name.ends_with(kMetadataFile); }

Result<> read_metadata_file(const storage::File& file, Metadata& metadata) {
  RangedReader reader = CKPTDB_TRY(formats::open_reader(file, formats::Reach::all));
  return in_file(read_metadata(reader, metadata), file.location());
}

}  // namespace

bool is_data_file(std::string_view name) { return name.starts_with(kRankPrefix) && name.ends_with(".distcp"); }

bool is_metadata_file(std::string_view name) { return name == kMetadataFile || is_ranks_metadata(name); }

bool has_rank_files(const storage::Directory& directory) {
  return std::ranges::any_of(storage::files_starting_with(directory, kRankPrefix), [](const storage::Entry& file) {
    return is_data_file(file.name) || is_ranks_metadata(file.name);
  });
}

bool is_finished(const storage::Directory& directory) {
  return directory.has(kMetadataFile) || std::ranges::all_of(directory.files(), [&](const storage::Entry& file) {
           const std::string_view rank = std::string_view(file.name).substr(0, file.name.rfind('_'));
           return !is_data_file(file.name) || directory.has(fmt::format("{}{}", rank, kMetadataFile));
         });
}

Result<> read_all_metadata(storage::Directory& directory, Metadata& metadata) {
  if (directory.has(kMetadataFile)) return read_metadata_file(CKPTDB_TRY(directory.find(kMetadataFile)), metadata);
  for (const storage::Entry& file : directory.files()) {
    if (is_ranks_metadata(file.name)) CKPTDB_TRY(read_metadata_file(directory.handle(file), metadata));
  }
  return {};
}

}  // namespace ckptdb::dcp
