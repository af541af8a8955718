// The input is bodies parted by a mark: a manifest's, then nodes'. Each gets a valid envelope, or the checksum would be
// all that is tested. Whichever file is asked for, a reference's offset picks the node.
#include <cstdlib>

#include "decode/ocdbt/envelope.h"
#include "decode/ocdbt/walk.h"
#include "support/ocdbt_writer.h"

namespace {

using namespace ckptdb;

struct Database final : ocdbt::Files, ocdbt::Visitor {
  std::vector<std::string> nodes;

  Result<std::int64_t> size_of(const std::string& /*path*/) override { return 1 << 20; }
  [[nodiscard]] std::string location_of(const std::string& path) const override { return path; }

  Result<Buffer> read(const std::string& path, std::int64_t offset, std::int64_t length) override {
    if (offset < 0 || length < 0 || path.starts_with('/') || ("/" + path + "/").find("/../") != std::string::npos)
      std::abort();
    return Buffer(nodes[offset % nodes.size()]);
  }

  Result<> visit(std::string_view /*key*/, const ocdbt::Value& value) override {
    if (value.length < 0 || (value.file == nullptr && std::ssize(value.inline_bytes) != value.length)) std::abort();
    std::ignore = value.is_whole();
    return {};
  }
};

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  constexpr std::string_view kMark = "NODE";
  std::string_view rest(data, size);
  std::ignore = ocdbt::decode_manifest(test::with_envelope_repaired(std::string(rest)));
  const auto manifest = ocdbt::decode_manifest(test::envelope(ocdbt::kManifestMagic, rest.substr(0, rest.find(kMark))));

  Database database;
  for (std::size_t at = 0; (at = rest.find(kMark)) != std::string_view::npos;) {
    rest.remove_prefix(at + kMark.size());
    database.nodes.push_back(test::envelope(ocdbt::kNodeMagic, rest.substr(0, rest.find(kMark))));
  }
  if (manifest && manifest->root && !database.nodes.empty()) ocdbt::walk(*manifest->root, database, database);
  return 0;
}
