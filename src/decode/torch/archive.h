#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "decode/pickle/contents.h"
#include "decode/pickle/imports.h"
#include "decode/pickle/reader.h"
#include "decode/zip/directory.h"

// A file that `torch.save` wrote: a zip since PyTorch 1.6, and a row of pickles before. `torch.jit.save`
// writes a zip of the same kind.
namespace ckptdb::torch {

// A `data.pkl` that is deflated has to be held in memory.
constexpr std::int64_t kMostDeflatedPickleBytes = std::int64_t{64} << 20;

enum class Form : std::uint8_t { unknown, zip, legacy };

// This much of a file tells its form. Other zips start alike.
constexpr std::int64_t kSignatureBytes = 32;
Form form_of(std::string_view head);

struct Archive {
  // Each storage's extent has its length in the file, and in the legacy form also its offset.
  pickle::Contents contents;
  bool is_big_endian = false;  // Only the legacy form says so here.
  bool is_script = false;      // It is a TorchScript program.
  pickle::FileImports imports;

  // These are for a zip.
  zip::Directory directory;
  std::vector<const zip::Member*> members;  // One for each storage, or null.
  std::optional<RangedReader> inflated;  // The pickle's bytes, if they were deflated. Its extents then refer to them.
};

// Lists all that it can. A file that is cut short after its pickle still gives every tensor.
Archive read_archive(RangedReader& file);

// Whether a file that starts like a zip is a TorchScript program. The first member tells, if the zip is cut short.
Result<bool> is_script(RangedReader& file);

// The start of the saved object, from the head of the file alone. It gives nothing if `torch.save` did not write it.
Result<std::optional<pickle::Pickle>> preview(RangedReader& file, pickle::Bounds bounds);

// Whether the storages' elements are big-endian.
Result<bool> read_byte_order(RangedReader& file, const Archive& archive);

}  // namespace ckptdb::torch
