#include "model/dtype.h"

#include "util/text.h"

namespace ckptdb::model {

Amount dtype_bytes(std::string_view dtype) {
  if (is_one_of(dtype, {"float32", "int32", "uint32"})) return 4;
  if (is_one_of(dtype, {"bfloat16", "float16", "int16", "uint16"})) return 2;
  if (is_one_of(dtype, {"float64", "int64", "uint64", "complex64"})) return 8;
  if (dtype == "complex128") return 16;
  if (is_one_of(dtype, {"bool", "int8", "uint8", "int4", "uint4", "int2", "uint2"})) return 1;
  if (dtype.starts_with("float8_") || dtype.starts_with("float6_") || dtype.starts_with("float4_")) return 1;
  return std::nullopt;
}

}  // namespace ckptdb::model
