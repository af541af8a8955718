#include "decode/npy/npy.h"
#include "decode/zip/member.h"
#include "fuzz/small_reads.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace ckptdb;
  RangedReader file = test::in_small_reads({data, size});
  if (const auto first = zip::read_local_header(file, 0)) std::ignore = zip::read_member(file, *first, 4096);
  const Result<zip::Directory> directory = zip::read_directory(file);
  if (!directory) return 0;
  for (const zip::Member& member : directory->members) {
    if (const auto head = zip::read_member(file, member, 256)) std::ignore = npy::parse_header(head->view());
    std::int64_t bytes = 0;
    const Result<> whole = zip::stream_member(file, member, [&](std::string_view piece) {
      bytes += static_cast<std::int64_t>(piece.size());
      return Result<>();
    });
    if (whole && bytes != member.bytes) std::abort();
  }
  return 0;
}
