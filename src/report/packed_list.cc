#include "report/packed_list.h"

#include <fmt/format.h>
#include <isa-l/igzip_lib.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "util/base64.h"
#include "util/result.h"

namespace ckptdb::report {
namespace {

constexpr std::size_t kGroupBytes = 256U << 10U;  // Before compression.

std::vector<std::uint8_t> gzipped(std::string_view text) {
  std::vector<std::uint8_t> scratch(ISAL_DEF_LVL2_DEFAULT);
  std::vector<std::uint8_t> bytes(text.size() + text.size() / 8 + 1024);  // More than stored blocks would take.
  const auto stream = std::make_unique<isal_zstream>();
  isal_deflate_stateless_init(stream.get());
  stream->level = 2;
  stream->level_buf = scratch.data();
  stream->level_buf_size = scratch.size();
  stream->gzip_flag = IGZIP_GZIP;
  stream->end_of_stream = 1;
  stream->next_in = reinterpret_cast<std::uint8_t*>(const_cast<char*>(text.data()));  // ISA-L only reads it.
  stream->avail_in = text.size();
  stream->next_out = bytes.data();
  stream->avail_out = bytes.size();
  if (bytes.size() > UINT32_MAX || isal_deflate_stateless(stream.get()) != COMP_OK) {
    throw Fatal("cannot compress the report's data");
  }
  bytes.resize(stream->total_out);
  return bytes;
}

}  // namespace

std::string packed(std::string_view json) {
  const std::vector<std::uint8_t> bytes = gzipped(json);
  return encode_base64({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

PackedList pack_list(std::size_t most_bytes, std::int64_t count,
                     const std::function<std::string(std::int64_t)>& entry) {
  PackedList list{"["};
  std::string group;
  for (std::int64_t number = 0; number < count; ++number) {
    group += group.empty() ? '[' : ',';
    group += entry(number);
    if (group.size() < kGroupBytes && number + 1 < count) continue;
    const std::string member = fmt::format(R"({}{{"count":{},"data":"{}"}})", list.count > 0 ? "," : "",
                                           number + 1 - list.count, packed(group + ']'));
    if (list.json.size() + member.size() >= most_bytes) break;
    list.json += member;
    list.count = number + 1;
    group.clear();
  }
  list.json += ']';
  return list;
}

}  // namespace ckptdb::report
