#include "decode/zarr/codecs.h"

#include <fmt/core.h>

#include "decode/json/json.h"
#include "model/dtype.h"
#include "model/tree.h"

namespace ckptdb::zarr {
namespace {

// Each codec needs memory for its decoder. Orbax uses two at most.
constexpr std::size_t kMostCodecs = 8;

tl::unexpected<Error> unknown_codec(std::string_view name) {
  return fail(Cause::unsupported, fmt::format("ckptdb cannot decode the codec '{}'", name));
}

std::string_view codec_name(json::Value codec) { return codec.string().value_or(codec["name"].string().value_or("")); }

Result<ByteCodec> byte_codec(std::string_view name) {
  if (name == "zstd") return ByteCodec::zstd;
  if (name == "gzip") return ByteCodec::gzip;
  if (name == "zlib") return ByteCodec::zlib;
  if (name == "crc32c") return ByteCodec::crc32c;
  return unknown_codec(name);
}

Result<Codecs> v2_codecs(json::Value root, Amount decoded_bytes) {
  for (const json::Value filter : root["filters"].elements()) return unknown_codec(filter["id"].string().value_or(""));
  Codecs codecs{.decoded_bytes = decoded_bytes};
  if (root["compressor"].type() == json::Type::object) {
    codecs.byte_codecs.push_back(CKPTDB_TRY(byte_codec(root["compressor"]["id"].string().value_or(""))));
  }
  return codecs;
}

Result<Codecs> v3_codecs(json::Value list, Amount elements, Amount element_bytes, std::size_t depth);

Result<Sharding> v3_sharding(json::Value settings, Amount elements, Amount element_bytes, std::size_t depth) {
  std::vector<std::int64_t> shape;
  const Amount inner = settings["chunk_shape"].read_shape(shape) ? model::element_count(shape) : std::nullopt;
  if (!elements || inner.value_or(0) == 0 || *elements % *inner != 0) {
    return fail(Cause::corrupt, "The zarr metadata has inner chunks that do not divide its chunks");
  }
  Sharding sharding{CKPTDB_TRY(v3_codecs(settings["codecs"], inner, element_bytes, depth + 1)), *elements / *inner,
                    settings["index_location"].string() == "start"};
  for (const json::Value codec : settings["index_codecs"].elements()) {
    if (codec_name(codec) == "crc32c" && !sharding.index_has_checksum) {
      sharding.index_has_checksum = true;
    } else if (codec_name(codec) != "bytes" || codec["configuration"]["endian"].string() == "big") {
      return fail(Cause::unsupported, "ckptdb cannot decode a shard index of that kind");
    }
  }
  return sharding;
}

Result<Codecs> v3_codecs(json::Value list, Amount elements, Amount element_bytes, std::size_t depth) {
  Codecs codecs{.decoded_bytes = times(elements, element_bytes)};
  for (const json::Value codec : list.elements()) {
    const std::string_view name = codec_name(codec);
    if (codecs.sharding || depth + codecs.byte_codecs.size() == kMostCodecs) {
      return fail(Cause::unsupported, "ckptdb cannot decode that chain of codecs");
    }
    if (name == "sharding_indexed") {
      codecs.sharding = std::make_shared<const Sharding>(
          CKPTDB_TRY(v3_sharding(codec["configuration"], elements, element_bytes, depth)));
    } else if (name != "bytes" && name != "transpose") {  // These only reorder bytes.
      codecs.byte_codecs.push_back(CKPTDB_TRY(byte_codec(name)));
    }
  }
  return codecs;
}

}  // namespace

Result<Codecs> codecs_of(const Metadata& metadata) {
  const json::Document document = CKPTDB_TRY(json::Document::parse(metadata.json));
  const Amount elements = model::element_count(metadata.chunk_shape);
  const Amount element_bytes = model::dtype_bytes(metadata.dtype.value_or(""));
  return metadata.version == Version::v2 ? v2_codecs(document.root(), times(elements, element_bytes))
                                         : v3_codecs(document.root()["codecs"], elements, element_bytes, 0);
}

}  // namespace ckptdb::zarr
