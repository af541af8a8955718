#include <cstdlib>

#include "decode/dcp/metadata.h"
#include "decode/json/json.h"
#include "decode/pickle/contents.h"
#include "decode/pickle/plain_values.h"
#include "decode/pickle/reader.h"
#include "fuzz/small_reads.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace ckptdb;
  const std::string_view bytes(data, size);
  RangedReader file = test::in_small_reads(bytes);
  const pickle::Pickle saved = pickle::read_pickle(file);

  // Where the windows end must make no difference.
  RangedReader whole{Buffer(bytes)};
  const pickle::Pickle again = pickle::read_pickle(whole);
  if (saved.error.has_value() != again.error.has_value()) std::abort();
  if (!saved.error && (saved.end != again.end || saved.document.slots != again.document.slots)) std::abort();

  const pickle::Contents contents = pickle::list_contents(saved.document);
  for (const pickle::Tensor& tensor : contents.tensors) {
    if (tensor.is_strided && (!tensor.shape || tensor.storage >= contents.storages.size())) std::abort();
  }
  const std::string plain = pickle::plain_values_as_json(saved.document.root());
  if (!plain.empty() && !json::Document::parse(plain)) std::abort();
  dcp::MetadataReader metadata(dcp::MetadataReader::Pieces::keep);
  std::ignore = metadata.add(whole);
  std::ignore = std::move(metadata).finish();
  return 0;
}
