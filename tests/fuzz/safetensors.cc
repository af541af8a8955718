#include "decode/safetensors/header.h"
#include "fuzz/small_reads.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace ckptdb;
  RangedReader file = test::in_small_reads({data, size});
  const Result<safetensors::Header> header = safetensors::read_header(file);
  if (!header) return 0;
  for (const safetensors::Tensor& tensor : header->tensors) {
    if (tensor.bytes < 0 || tensor.offset + tensor.bytes > header->file_bytes) std::abort();
  }
  return 0;
}
