#include "fuzz/small_reads.h"
#include "storage/archive/catalogue.h"
#include "storage/archive/decompressor.h"
#include "util/text.h"

namespace {

using namespace ckptdb;

void require_sound(const Result<ckptdb::archive::Catalogue>& catalogue) {
  if (!catalogue) return;
  for (const ckptdb::archive::Member& member : catalogue->starting_with("")) {
    const bool leads_out = member.path.starts_with('/') || contains("/" + member.path + "/", "/../");
    if (leads_out || member.bytes < 0 || member.offset < 0 || catalogue->find(member.path) != &member) std::abort();
  }
}

// Without this, nearly every change to a header would test only its checksum.
std::string with_checksums(std::string tar) {
  for (std::size_t at = 0; at + 512 <= tar.size(); at += 512) {
    if (tar.compare(at + 257, 2, "us") != 0) continue;
    tar.replace(at + 148, 8, 8, ' ');
    unsigned sum = 0;
    for (const unsigned char byte : std::string_view(tar).substr(at, 512)) sum += byte;
    for (std::size_t digit = 6; digit-- > 0; sum /= 8) tar[at + 148 + digit] = static_cast<char>('0' + (sum % 8));
  }
  return tar;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  std::ignore = ckptdb::archive::codec_of({data, size});
  RangedReader zip = test::in_small_reads({data, size});
  require_sound(ckptdb::archive::Catalogue::of_zip(zip));

  const std::string bytes = with_checksums({data, size});
  tar::Reader reader([&](std::int64_t offset, std::int64_t length) -> Result<std::string_view> {
    return std::string_view(bytes).substr(std::min<std::size_t>(offset, size), length);
  });
  Result<ckptdb::archive::Catalogue> tar =
      ckptdb::archive::Catalogue::of_tar(reader, [](const tar::Member&) { return Result<>(); });
  if (tar) tar->end_at(std::ssize(bytes));
  require_sound(tar);
  return 0;
}
