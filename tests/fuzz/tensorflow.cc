// An input is a block of a bundle's index, `DATA`, and the bundle's shard. The target adds the checksums.
#include "decode/tensorflow/saved_model.h"
#include "formats/tensorflow/variables.h"
#include "fuzz/small_reads.h"
#include "support/bundle_writer.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace ckptdb;
  using namespace tensorflow;
  const std::string_view input(data, size);
  RangedReader file = test::in_small_reads(input);
  std::ignore = read_saved_model(file);
  std::ignore = read_bundle(input);

  const std::string_view block = input.substr(0, input.find("DATA"));
  const std::string_view shard = input.substr(std::min(block.size() + 4, size));
  const Result<Bundle> bundle = read_bundle(test::bundles::table_of({std::string(block)}));
  if (!bundle) return 0;
  Arena text;
  roles_of(*bundle, variables_by_name(*bundle).variables, std::nullopt, text);
  for (const Slice& slice : bundle->slices) {
    const Tensor& tensor = bundle->tensors.at(slice.tensor);
    if (slice.offset < 0 || slice.extents.size() != tensor.shape.size()) std::abort();
    const std::string_view stored = shard.substr(std::min<std::size_t>(slice.offset, shard.size()), slice.bytes);
    TensorChecksum(tensor.layout, model::element_count(slice.extents).value()).add(stored);
    if (tensor.key != kObjectGraphKey) continue;
    if (const Result<ObjectGraph> graph = read_object_graph(stored, *bundle))
      roles_of(*bundle, graph->variables, std::nullopt, text);
  }
  return 0;
}
