#include "decode/npy/records.h"

#include "util/limits.h"

namespace ckptdb::npy {
namespace {

Result<std::string_view> first_line(RangedReader& file) {
  if (CKPTDB_TRY(file.up_to(0, 1)) != "{") return std::string_view();
  for (const std::int64_t reach : {std::int64_t{1024}, kMostHeaderBytes}) {
    const std::string_view head = CKPTDB_TRY(file.up_to(0, reach));
    if (const std::size_t end = head.find('\n'); end != std::string_view::npos) return head.substr(0, end + 1);
  }
  return std::string_view();
}

Result<> read_each_record(RangedReader& file, Records& records) {
  records.first_line = CKPTDB_TRY(first_line(file));
  auto position = static_cast<std::int64_t>(records.first_line.size());
  do {
    if (records.headers.size() == limits::kLeaves) return fail(Cause::limit, "It has more arrays than the limit");
    const std::string_view preamble = CKPTDB_TRY(file.up_to(position, kPreambleBytes));
    const std::int64_t length = CKPTDB_TRY(header_bytes(preamble));
    const std::string_view text = CKPTDB_TRY(file.read(position, length));
    Header header = CKPTDB_TRY(parse_header(text));
    if (!header.data_bytes) return fail(Cause::unsupported, "It holds an array of records or Python objects");
    header.data_offset += position;
    CKPTDB_TRY(file.require(header.data_offset, *header.data_bytes));
    position = header.data_offset + *header.data_bytes;
    records.headers.push_back(std::move(header));
  } while (position < file.size());
  return {};
}

}  // namespace

Result<bool> starts_with_record(RangedReader& file) {
  const auto start = static_cast<std::int64_t>(CKPTDB_TRY(first_line(file)).size());
  return starts_like_npy(CKPTDB_TRY(file.read(start, kPreambleBytes)));
}

Records read_records(RangedReader& file) {
  Records records;
  if (Result<> outcome = read_each_record(file, records); !outcome) records.error = std::move(outcome.error());
  return records;
}

}  // namespace ckptdb::npy
