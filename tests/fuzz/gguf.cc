#include "decode/gguf/header.h"
#include "decode/json/json.h"
#include "fuzz/small_reads.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace ckptdb;
  RangedReader file = test::in_small_reads({data, size});
  const Result<gguf::Header> header = gguf::read_header(file);
  if (!header) return 0;
  if (!json::Document::parse(header->settings)) std::abort();
  for (const gguf::Tensor& tensor : header->tensors) {
    if (tensor.offset + tensor.bytes.value_or(0) > header->least_file_bytes) std::abort();
  }
  return 0;
}
