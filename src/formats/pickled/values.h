#pragma once

#include <vector>

#include "decode/torch/archive.h"
#include "formats/stored_tensors.h"
#include "model/recorded.h"

// Says where the values of a pickle's tensors lie. Sparse tensors and those without data are passed over.
namespace ckptdb::pickled {

// `tensor` is strided, and `file` is what `archive` was read from. The result refers to `archive`.
Result<formats::StoredTensor> locate(RangedReader& file, const torch::Archive& archive, const pickle::Tensor& tensor,
                                     bool is_big_endian);

// `reader` reads `file`. A plain pickle is an archive with nothing but its contents. The call moves from `archive`.
// A reading of all the values also verifies all the CRCs of a zip.
Result<> read_values(const storage::File& file, RangedReader& reader, torch::Archive& archive,
                     formats::ValueSink& sink);

// Reads the counters and scores that are tensors. A storage fault becomes the error of the archive's contents.
std::vector<model::Scalar> read_scalars(const storage::File& file, RangedReader& reader, torch::Archive& archive);

}  // namespace ckptdb::pickled
