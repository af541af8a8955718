#include <cstdlib>

#include "decode/torch/archive.h"
#include "decode/torch/script.h"
#include "fuzz/small_reads.h"

// The input is a whole zip. Its code has checksums, so it may instead be the two pickles and then one file of code.
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace ckptdb;
  const std::string_view bytes(data, size);
  RangedReader file = test::in_small_reads(bytes);
  if (zip::starts_like_zip(bytes)) {
    std::ignore = torch::is_script(file);
    std::ignore = torch::read_archive(file);
    return 0;
  }

  const pickle::Pickle modules = pickle::read_pickle(file);
  pickle::FileImports imports;
  imports.add(modules);
  if (modules.error) return 0;
  const pickle::Pickle constants = pickle::read_pickle(file, modules.end);
  torch::ScriptClasses classes;
  if (constants.error || !classes.add_file("__torch__.py", bytes.substr(constants.end))) return 0;
  const pickle::Contents contents = torch::list_script(modules.document, constants.document, classes);
  for (const pickle::Tensor& tensor : contents.tensors) {
    if (tensor.keys.size() != 1) std::abort();
    if (tensor.is_strided && (!tensor.shape || tensor.storage >= contents.storages.size())) std::abort();
  }
  return 0;
}
