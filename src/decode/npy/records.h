#pragma once

#include <optional>
#include <string>
#include <vector>

#include "decode/npy/npy.h"
#include "util/ranged_reader.h"

// A file of .npy records back to back, as Equinox writes. A line of JSON may come first.
namespace ckptdb::npy {

struct Records {
  std::string first_line;       // Empty if there is none.
  std::vector<Header> headers;  // Their offsets count from the start of the file.
  std::optional<Error> error;   // It ended the list.
};

// Whether a record starts the file or its second line.
Result<bool> starts_with_record(RangedReader& file);

Records read_records(RangedReader& file);

}  // namespace ckptdb::npy
