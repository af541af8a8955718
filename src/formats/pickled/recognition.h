#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "decode/pickle/reader.h"
#include "formats/claims.h"

// Tells the pickles that hold a model from those that hold samples, embeddings or results.
namespace ckptdb::pickled {

// Reads the start of a file's pickle. It gives nothing if the file is of another format.
using Preview = std::function<Result<std::optional<pickle::Pickle>>(pickle::Bounds)>;

// The tensors' keys decide. If `is_named_for_weights`, it is enough that they do not name data. The error is that of a
// pickle that ended or broke off before it showed weights, and Cause::limit if a long one showed no tensor.
Result<bool> holds_weights(const Preview& preview, bool is_named_for_weights);

// Whether a file has no extension and is named for weights, as in Brax's examples.
bool is_bare_name_for_weights(std::string_view name);

// Like Format::claim_files(), but a file too short to tell by its content is also claimed if its name differs from an
// item's only in digits.
void claim_series(formats::Claimer& claimer);

}  // namespace ckptdb::pickled
