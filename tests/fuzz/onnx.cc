#include "decode/onnx/model.h"
#include "fuzz/small_reads.h"
#include "model/raw_tree.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace ckptdb;
  RangedReader file = test::in_small_reads({data, size});
  const Result<onnx::Model> read = onnx::read_model(file);
  if (!read) return 0;
  for (const onnx::GraphTensor& one : read->tensors) {
    const onnx::Tensor& tensor = one.tensor;
    if (!tensor.external_file && tensor.data.end() > file.size()) std::abort();
    if (tensor.type == nullptr) continue;
    Amount bytes = 0;
    const Result<> decoded = onnx::decode_elements(file, tensor, [&](std::string_view elements) {
      bytes = plus(bytes, std::ssize(elements));
      return true;
    });
    const Amount expected = times(model::element_count(tensor.shape), model::dtype_bytes(tensor.type->name));
    if (!expected || bytes > expected || (decoded && bytes != expected)) std::abort();
  }
  return 0;
}
